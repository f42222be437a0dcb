"""The address of a webhook, and the policy's `webhooks` section."""

import re
import unicodedata
from typing import Annotated
from urllib.parse import quote, unquote, urlsplit

from dibs.core.policy.webhooks import Webhooks
from dibs.documents.fields import Document, list_of, read_by

LONGEST_URL = 2000

_USUAL_PORTS = {"http": 80, "https": 443}
_PLAIN_IN_A_PATH = "!$&'()*+,;=:@"
_SPELLING = "Write it like https://hooks.example.org/dibs."


def parse_url(text: str) -> str:
    """Spelt in one way only, which is also how it is called. No message repeats it, since it may hold a secret."""
    text = text.strip()
    if len(text) > LONGEST_URL or not text.isprintable() or re.search(r"[ \\#]", text):
        raise ValueError(f"A webhook has at most {LONGEST_URL} characters, and no space, \\ or #. {_SPELLING}")
    try:
        parts = urlsplit(text)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise ValueError(f"The host or port of this webhook cannot be read. {_SPELLING}") from None
    if "@" in parts.netloc:
        raise ValueError("A webhook cannot hold a user name or a password. Its signature shows who is calling.")
    if parts.scheme not in _USUAL_PORTS or not re.fullmatch(r"[a-z0-9._:-]+", host):
        raise ValueError(f"A webhook begins with https:// or http://, and then one host. {_SPELLING}")
    place = f"[{host}]" if ":" in host else host
    if port not in (None, _USUAL_PORTS[parts.scheme]):
        place += f":{port}"
    path = "/".join(map(_segment, parts.path.split("/"))) or "/"
    query = quote(parts.query, f"{_PLAIN_IN_A_PATH}%/?[]")
    return f"{parts.scheme}://{place}{path}" + (f"?{query}" if query else "")


def _segment(text: str) -> str:
    """Refuses whatever some receiver might read as a way out of the path that was allowed."""
    plain = unquote(text)
    folded = unicodedata.normalize("NFKC", plain)
    if not folded.isprintable() or re.search(r"[/\\%\ufffd]|^\.[. ]*(;|$)", folded):
        raise ValueError("The path of a webhook cannot hold . or .., nor an encoded /, \\, % or control character.")
    return quote(unicodedata.normalize("NFC", plain), _PLAIN_IN_A_PATH)


def _parse_listed(text: str) -> str:
    if "?" in text:
        raise ValueError("An address in the policy has no query, since every administrator can read it. Drop the ?.")
    if "*" in text:
        raise ValueError("There are no wildcards. Name each host; an address also allows every path below it.")
    return parse_url(text)


WebhookUrl = Annotated[str, read_by(parse_url, str)]
_Listed = Annotated[tuple[str, ...], list_of(_parse_listed)]


class WebhooksSection(Document):
    allowed: _Listed = ()
    every_job: _Listed = ()

    def settings(self) -> Webhooks:
        return Webhooks(self.allowed, self.every_job)
