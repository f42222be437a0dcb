"""Why something happened, or did not. The command line, the API and the timeline all show this one object."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Reason:
    code: str
    message: str
    details: Mapping[str, object] = field(default_factory=dict)  # JSON values: cores, bytes, devices, seconds.


class Refusal(Exception):
    """A request that will not be carried out. Whoever raises it has changed nothing."""

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.reason = Reason(code, message, details)


def jobs_listing(ids: Sequence[object]) -> str:
    """'job 1', or 'jobs 1, 2, 3, 4, 5 and 7 more'."""
    return f"{'job' if len(ids) == 1 else 'jobs'} {listing(ids, most=5)}"


def listing(items: Sequence[object], *, most: int | None = None, total: int | None = None, word: str = "and") -> str:
    """'a, b and c'; or 'a, b and 7 more', past `most` or where the items are only the first of `total`."""
    names = [str(item) for item in items[:most]]
    if (unnamed := (total or len(items)) - len(names)) > 0:
        names.append(f"{unnamed} more")
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)


def escaped(text: str) -> str:
    """Users' text cannot move the cursor or start a line: what is not printable is shown escaped."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def blanked(text: str) -> str:
    """For quoting another program's words in a sentence: what is not printable becomes a space."""
    return "".join(character if character.isprintable() else " " for character in text)


_MOST_LISTED = 50  # More than any part of a document has keys.
_MOST_COMPARED = 2000  # Names, or characters of one. A hint is not worth seconds.


def suggestion_among(typed: str, known: Sequence[str], plural: str) -> str:
    from difflib import get_close_matches  # Every command imports this module, and few get here.

    by_folded = {name.casefold(): name for name in known}
    folded = typed.casefold()[:_MOST_COMPARED]
    if close := get_close_matches(folded, [folded] if folded in by_folded else list(by_folded)[:_MOST_COMPARED], n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    if not known:
        return f"There are no {plural} here."
    return f"The {plural} here are {listing(known, most=_MOST_LISTED)}."


def missing_extra(feature: str, extra: str) -> str:
    """Dibs is in no index, where its bare name could fetch somebody else's project."""
    return f"{feature} needs an extra that is not installed. In Dibs's source folder, run: pip install '.[{extra}]'"
