"""Sends a page's own form over plain HTTP, as a browser would."""

from html.parser import HTMLParser


class _Forms(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.buttons, self.errors, self._open = [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self._open = tag, given
        if tag == "form":
            self._action, self._fields = given.get("action"), {}
        elif tag in ("input", "select", "textarea") and "name" in given:
            self._name = given["name"]
            if given.get("type") not in ("radio", "checkbox") or "checked" in given:
                self._fields[self._name] = given.get("value") if tag == "input" else None
        elif tag == "option" and ("selected" in given or self._fields[self._name] is None):
            self._fields[self._name] = given.get("value")

    def handle_data(self, text):
        tag, given = self._open or (None, {})
        if tag == "textarea":
            self._fields[self._name] = text.removeprefix("\n")
        elif tag == "button":
            own = {given["name"]: given["value"]} if "name" in given else {}
            self.buttons.append((text, self._action, self._fields, own))
        elif given.get("class") == "error":
            self.errors[self._name] = text

    def handle_endtag(self, _):
        self._open = None


def submit(visitor, page, button, typed=None):
    """The answer also has `errors` by field, and the `fields` of the form that has the same button, if any."""
    _, action, fields, own = next(each for each in _Forms(page.html).buttons if each[0].startswith(button))
    assert set(typed or ()) <= set(fields)
    answer = visitor.post(action, fields | (typed or {}) | own)
    forms = _Forms(answer.html)
    answer.errors = forms.errors
    answer.fields = next((each[2] for each in forms.buttons if each[0].startswith(button)), None)
    return answer
