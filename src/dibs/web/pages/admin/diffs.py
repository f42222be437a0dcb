"""Differences between texts: as a page shows them, and joined when two people have edited at once."""

import re
from difflib import SequenceMatcher, unified_diff
from itertools import groupby, pairwise
from typing import NamedTuple

MOST_LINES = 3000
_LONGEST_COMPARED = 400  # Comparing words takes the square of a line's length.
_MOST_COMPARED = 100
_HUNK = re.compile(r"@@ -([0-9]+)\S* \+([0-9]+)")
_KINDS = {" ": "same", "-": "removed", "+": "added", "@": "gap"}


class Line(NamedTuple):
    kind: str
    number: int  # In the old text if it was removed, and otherwise in the new.
    pieces: list[tuple[str, bool]]  # Each with whether it is what changed in the line.


class Diff(NamedTuple):
    lines: list[Line]
    added: int
    removed: int
    not_shown: int


def diff_between(old: str, new: str) -> Diff:
    return diff_from("\n".join(unified_diff(old.splitlines(), new.splitlines(), lineterm="")))


def diff_from(unified: str) -> Diff:
    lines: list[Line] = []
    old = new = 0
    for written in unified.split("\n")[2:]:
        if hunk := _HUNK.match(written):
            old, new = int(hunk[1]), int(hunk[2])
        kind = _KINDS[written[0]]
        lines.append(Line(kind, old if kind == "removed" else new, [(written[1:], False)]))
        old, new = old + (kind in ("same", "removed")), new + (kind in ("same", "added"))
    added, removed = (sum(line.kind == kind for line in lines) for kind in ("added", "removed"))
    shown = lines[1 : MOST_LINES + 1]
    if min(added, removed) <= _MOST_COMPARED:
        _mark_words(shown)
    return Diff(shown, added, removed, len(lines[MOST_LINES + 1 :]))


def _mark_words(lines: list[Line]) -> None:
    """Where as many lines came as went, each is taken to be the other, changed."""
    runs = [list(run) for _, run in groupby(lines, lambda line: line.kind)]
    for gone, come in pairwise(runs):
        if (gone[0].kind, come[0].kind, len(gone)) == ("removed", "added", len(come)):
            for old, new in zip(gone, come, strict=True):
                _mark_pair(old, new)


def _mark_pair(old: Line, new: Line) -> None:
    before, after = (re.findall(r"[\w.]+|.", line.pieces[0][0], re.DOTALL) for line in (old, new))
    if max(len(before), len(after)) <= _LONGEST_COMPARED:
        steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        old.pieces[:] = [("".join(before[i:j]), step != "equal") for step, i, j, _, _ in steps if i < j]
        new.pieces[:] = [("".join(after[i:j]), step != "equal") for step, _, _, i, j in steps if i < j]


class _Edit(NamedTuple):
    start: int
    end: int
    lines: list[str]

    def meets(self, other: "_Edit") -> bool:
        return self.start < other.end and other.start < self.end


def merged(base: str, mine: str, theirs: str) -> tuple[str, bool]:
    """Both sets of changes, and whether mine had to take the place of any of theirs."""
    lines = _lines_of(base)
    own = _edits(lines, _lines_of(mine))
    others = [edit for edit in _edits(lines, _lines_of(theirs)) if edit not in own]
    kept = [edit for edit in others if not any(map(edit.meets, own))]
    for edit in sorted([*own, *kept], key=lambda edit: edit[:2], reverse=True):
        lines[edit.start : edit.end] = edit.lines
    return "".join(lines), len(kept) < len(others)


def _lines_of(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []


def _edits(old: list[str], new: list[str]) -> list[_Edit]:
    """Lines that were changed one for one are each an edit, so that a clash takes no neighbour with it."""
    edits = []
    for step, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if step == "replace" and end - start == last - first:
            edits += [_Edit(at, at + 1, [line]) for at, line in enumerate(new[first:last], start) if line != old[at]]
        elif step != "equal":
            edits.append(_Edit(start, end, new[first:last]))
    return edits
