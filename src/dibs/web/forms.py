"""What was typed into a form, and which of its fields a refusal is about."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import parse_qsl

from dibs.core.reasons import Reason, Refusal

MOST_FIELDS = 10_000
_FIELD_OF_CODE = {"unknown_app": "app", "unknown_profile": "profile", "unknown_pool": "pool"}


class Typed:
    """A form's fields, or a query's. A name that begins with _ is the page's own, and nobody typed its value."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self.pairs = [(name, value.replace("\r\n", "\n")) for name, value in pairs]  # As browsers send every line end.
        self._last = dict(self.pairs)

    @classmethod
    def parse(cls, encoded: bytes) -> "Typed":
        try:
            return cls(parse_qsl(encoded.decode(), keep_blank_values=True, max_num_fields=MOST_FIELDS))
        except ValueError:
            raise Refusal("invalid", "That is not a form that these pages send.") from None

    def __contains__(self, name: str) -> bool:
        return name in self._last

    def raw(self, name: str) -> str:
        return self._last.get(name, "")

    def text(self, name: str, default: str = "") -> str:
        return self.raw(name).strip() or default

    def number(self, name: str, default: int = 0) -> int:
        """For what the pages wrote themselves, such as a page's number."""
        return int(text) if re.fullmatch(r"[0-9]{1,15}", text := self.text(name)) else default

    def all(self, name: str) -> list[str]:
        return [value for each, value in self.pairs if each == name]

    def changed(self, *names: str) -> dict[str, str]:
        """Those that differ from what the form was opened on. Someone else may have changed the others since."""
        was = self.as_opened(names)
        return {name: self.text(name) for name in names if name in self and self.text(name) != was[name]}

    def as_opened(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.text(f"_was.{name}") for name in names}

    def given(self, *names: str) -> dict[str, str]:
        """Those of them that are not blank."""
        return {name: text for name in names if (text := self.text(name))}


def refusal_at(field: str, message: str) -> Refusal:
    return Refusal("invalid", message, problems=[{"field": field, "message": message}])


@contextmanager
def refusals_at(field: str) -> Iterator[None]:
    """For a call that has only this field to object to."""
    try:
        yield
    except Refusal as refusal:
        if refusal.reason.code == "unauthenticated":
            raise
        raise refusal_at(field, refusal.reason.message) from None


def _problems_in(reason: Reason) -> list[tuple[str, str]]:
    """Each with the field that it is about, which may be none."""
    details = reason.details
    if problems := cast(list[dict[str, Any]], details.get("problems")):
        return [(each["field"], each["message"]) for each in problems]
    if "by_resource" in details:
        return list(cast(dict[str, str], details["by_resource"]).items())
    field = details.get("resource") or details.get("setting") or _FIELD_OF_CODE.get(reason.code, "")
    return [(str(field), reason.message)]


class Form:
    """As a template sees one: fresh, or come back with what was typed and why that was refused."""

    def __init__(self, name: str, typed: Typed | None = None, reason: Reason | None = None) -> None:
        self.name, self.typed, self.is_refused = name, typed, reason is not None
        self._unshown = _problems_in(reason) if reason else []

    def id_of(self, field: str = "") -> str:
        return re.sub(r"\s", "_", f"{self.name}-{field or 'form'}")

    def value(self, field: str, default: object = "") -> object:
        if self.typed is not None and field in self.typed:
            return self.typed.raw(field)
        return "" if default is None else default

    def is_chosen(self, field: str, value: object, default: bool = False) -> bool:
        return default if self.typed is None else str(value) in self.typed.all(field)

    def take_errors(self, field: str) -> list[str]:
        """A problem at sidecars[0].cpu belongs to a field of that whole name, or of any part of it."""
        own = [each for each in self._unshown if field in (each[0], *re.split(r"[.\[\]]", each[0]))]
        self._unshown = [each for each in self._unshown if each not in own]
        return [message for _, message in own]

    def take_other_errors(self) -> list[str]:
        others, self._unshown = self._unshown, []
        return [message for _, message in others]
