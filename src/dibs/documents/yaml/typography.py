"""What word processors and web pages put in place of the characters that YAML and commands are written with."""

import re
import unicodedata

_ODD_SPACE = r"[\t\u00a0\u2000-\u200a\u202f\u205f\u3000]"
# A quote that is never closed takes the rest of its line, so that no stretch is searched twice.
_ODD_SPACE_OR_KEPT = re.compile(
    rf"""(^ *+\t[ \t]*+(?=[^\s#])|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')|("(?:[^"\\\n]|\\.)*+)|{_ODD_SPACE}""", re.MULTILINE
)
_UNSEEN = re.compile(r"[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_CURLY_QUOTE = re.compile(r"[\u2018\u201a\u201c\u201e]")
_LONG_DASH = re.compile(r"[\u2010-\u2015\u2022\u2212]")


def with_plain_spaces(text: str) -> str:
    """The parser takes only spaces between words. Quoted text stays, and so do tabs whose depth would be a guess."""
    return _ODD_SPACE_OR_KEPT.sub(lambda match: match[1] or re.sub(_ODD_SPACE, " ", match[0]), text)


def pasted_in(text: str) -> str | None:
    """What is wrong with text that is not in quotes, if it looks like something that it is not."""
    if unseen := _UNSEEN.search(text):
        return f"There is an invisible character here, U+{ord(unseen[0]):04X} ({unicodedata.name(unseen[0]).lower()})."
    if _CURLY_QUOTE.match(text):
        return f'{text[0]} is a curly quote, as pasted from a document. Type ", or put straight quotes around it.'
    if _LONG_DASH.match(text):
        return f"{text[0]} is not a hyphen, as pasted from a document. Type -, or put straight quotes around it."
    return None
