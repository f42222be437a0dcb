"""How large a request may be."""

from functools import partial
from itertools import accumulate
from typing import Annotated

from pydantic import AfterValidator, Field

from dibs.core.reasons import Refusal
from dibs.core.text.units import KIB, MIB
from dibs.documents.fields import no_longer_than

LARGEST_BODY = 8 * MIB
LONGEST_URL = 64 * KIB - 1  # All that the HTTP parser takes.
LARGEST_HEADERS = 64 * KIB
DEEPEST_JSON, MOST_JSON_VALUES = 32, 100_000
LONGEST_FILE = MIB  # Of those that anyone may send. A policy may fill the body.

FileText = Annotated[str, AfterValidator(partial(no_longer_than, LONGEST_FILE)), Field(description="YAML or JSON.")]

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def check_json(body: bytes) -> None:
    """Before it is parsed, which for millions of small values would take seconds and many times their size."""
    if b"\0" in body:
        raise Refusal("invalid", "The body must be JSON in UTF-8.")
    if len(body) <= MOST_JSON_VALUES and body.count(b"[") + body.count(b"{") <= DEEPEST_JSON:
        return
    pieces = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * MOST_JSON_VALUES)
    outside_texts = b"".join(pieces[::2])
    if sum(map(outside_texts.count, (b",", b"[", b"{"))) > MOST_JSON_VALUES:
        raise Refusal("body_too_large", f"The body may hold at most {MOST_JSON_VALUES} values.")
    brackets = outside_texts.translate(None, _NOT_BRACKETS)[: 2 * MOST_JSON_VALUES]
    if max(accumulate(1 if each in b"[{" else -1 for each in brackets), default=0) > DEEPEST_JSON:
        raise Refusal("invalid", f"The body may be nested at most {DEEPEST_JSON} deep.")
