"""Patterns for the names of images. Python's own matcher backtracks, so one unlucky name could hold up the server."""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

LONGEST_PATTERN = 1000

# An image's name is ASCII, and a few hundred of Unicode's \w are more than the matcher takes.
_ESCAPES = {r"\w": "[0-9A-Za-z_]", r"\d": "[0-9]", r"\Z": r"\z"}


@lru_cache(maxsize=256)
def matcher_of(pattern: str) -> Callable[[str], bool]:
    """Of whole names, in time that grows only with their length."""
    plain = re.sub(r"\\.", lambda escape: _ESCAPES.get(escape[0], escape[0]), pattern)
    end = "\n" if re.compile(pattern).flags & re.VERBOSE else ""  # Of a comment.
    schema = core_schema.str_schema(pattern=rf"\A(?:{plain}{end})\z", regex_engine="rust-regex")
    return SchemaValidator(schema).isinstance_python


def parse_pattern(text: str) -> str:
    """Python must take it too, since a hub may be given it."""
    if len(text) > LONGEST_PATTERN:
        raise ValueError(f"A pattern may have at most {LONGEST_PATTERN} characters.")
    for brackets in re.findall(r"\[(\^?\]?[^]]*)", re.sub(r"\\.", "_", text)):
        if sign := re.search(r"\[|--|&&|~~|\|\|", brackets):
            raise ValueError(f"Matchers differ on what {sign[0]} means between brackets. Put a \\ before each sign.")
    try:
        re.compile(text)
        matcher_of(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}.") from None
    except SchemaError as error:
        cause = str(error).splitlines()[-1].rpartition("rror: ")[2].rstrip(".")
        raise ValueError(f"{text!r} cannot be matched quickly, so Dibs does not take it: {cause}.") from None
    return text
