"""Keeps a job's environment out of what its engine says of it, which other users can read.

Admission rules, runtimes and proxies quote what they were sent, each with its own escapes. So a value is known by
its words, which no escaping changes, and its name is shown in its place.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from dibs.backends.contract import Work
from dibs.core.events import AttemptExited, AttemptNoted, Report
from dibs.core.reasons import Reason

LONGEST_MESSAGE = 1500
DISTINCTIVE = 8  # A value with fewer letters and digits may turn up by chance, so it counts only after its name.
_ESCAPE = re.compile(r"\\(u[0-9a-f]{4}|[nrt])|\bvalue\b")
_WORD = re.compile(r"[^\W_]+")


def redacted_report(report: Report, work: Work | None) -> Report:
    if isinstance(report, AttemptNoted):
        return replace(report, reason=_redacted_reason(report.reason, work))
    if isinstance(report, AttemptExited) and report.trouble is not None:
        return replace(report, trouble=_redacted_reason(report.trouble, work))
    return report


def redacted(message: str, work: Work | None) -> str:
    """What is on show anyway, as part of the job's directory, image or program, stays."""
    is_cut = len(message) > LONGEST_MESSAGE
    text = message[:LONGEST_MESSAGE].rstrip() if is_cut else message
    words = _words_in(text)
    if is_cut and words:
        text = text[: words.pop().start()]  # It may be part of a word.
    parts, done, said = [], 0, [word[0] for word in words]
    found = _values_among(said, work, is_cut=is_cut) if work else ()
    for first, last, name in sorted(found, key=lambda each: (each[0], -each[1])):
        if words[first].start() >= done:
            parts += [text[done : words[first].start()], f"${name}"]
        done = max(done, words[last].end())
    return "".join([*parts, text[done:], "..." if is_cut else ""])


def _redacted_reason(reason: Reason, work: Work | None) -> Reason:
    return replace(reason, message=redacted(reason.message, work))


def _words_in(text: str) -> list[re.Match[str]]:
    """Without the "value" that Kubernetes puts between a variable's name and its value."""
    return list(_WORD.finditer(_ESCAPE.sub(lambda escape: " " * len(escape[0]), text)))


def _values_among(said: list[str], work: Work, *, is_cut: bool) -> Iterator[tuple[int, int, str]]:
    """The first and last word of each, and its name."""
    shown = " ".join([work.user, work.node, work.image or "", work.program.directory, *work.program.command[:1]])
    keys = {at: word for at, word in enumerate(said) if len(word) >= DISTINCTIVE and re.search(r"\d", word)}
    for name, value in work.program.environment.items():
        if value in shown:
            continue
        sought = [word[0] for word in _words_in(value[: 2 * LONGEST_MESSAGE])]
        if sought and len("".join(sought)) < DISTINCTIVE:
            sought = _WORD.findall(name) + sought
        for first in (at for at, word in enumerate(said) if sought and word == sought[0]):
            run = said[first : first + len(sought)]
            if run == (sought[: len(run)] if is_cut else sought):
                yield first, first + len(run) - 1, name
        # An engine may quote only a piece of a key.
        yield from ((at, at, name) for at, key in keys.items() if key in value and key not in shown)
