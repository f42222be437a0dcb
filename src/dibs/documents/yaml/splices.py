"""Adds entries to a mapping or a list and takes them out, in the style of their neighbours."""

import json
import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from dibs.documents.yaml.layout import GAP, NULLS, Entry, Node

_PLAIN = re.compile(r"\w[\w./-]*%?|<<")
_BARE_IN_JSON = re.compile(r"true|false|(?:0|[1-9][0-9]{0,8})(?:\.[0-9]{0,5}[1-9])?")
_BREAK = re.compile(r"\r\n|\n|\r|\Z")
_COMMA = re.compile(GAP + r"(,[ \t]*)")
_NOTHING_MORE = re.compile(r"[ \t]*,?[ \t]*(?:#[^\r\n]*)?(?:[\r\n]|\Z)")

Addition = tuple[str | int, object]


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class Splicer:
    def __init__(self, text: str, *, as_json: bool) -> None:
        self._text, self._as_json = text, as_json
        self._line_starts = [0, *(each.end() for each in re.finditer(r"[\r\n]", text))]
        self.newline = _BREAK.findall(text)[0] or "\n"

    def written(self, value: object) -> str:
        """On one line. Text that YAML could take for anything else is quoted."""
        if isinstance(value, dict):
            return "{" + ", ".join(map(self._in_flow, value.items())) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self.written, value)) + "]"
        if not isinstance(value, str):
            return "null"
        bare = (_BARE_IN_JSON if self._as_json else _PLAIN).fullmatch(value) and value not in NULLS
        return value if bare else json.dumps(value, ensure_ascii=not value.isprintable())

    def replacing(self, node: Node, value: object) -> Splice:
        return Splice(node.start, node.end, node.lead + self.written(value))

    def changing(self, node: Node, gone: set[str | int], added: list[Addition]) -> Iterator[Splice]:
        entries = node.entries or []
        kept = [entry for entry in entries if entry.key not in gone]
        if not node.flow:
            yield from self._changing_block(entries, kept, gone, added)
        elif kept:
            yield from self._changing_flow(entries, kept[-1], gone, added)
        elif gone or added:
            yield self.replacing(node, dict(added) if isinstance(node.data, dict) else [value for _, value in added])

    def _changing_block(
        self, entries: list[Entry], kept: list[Entry], gone: set[str | int], added: list[Addition]
    ) -> Iterator[Splice]:
        first, last = entries[0], (kept or entries)[-1]
        margin = self.newline + " " * len(self._before(first.start).lstrip("\N{BYTE ORDER MARK}"))
        lines = [self._in_block(addition, last, margin) for addition in added]
        if not kept and (lines or isinstance(first.key, str)):
            yield Splice(first.start, last.value.end, margin.join(lines) or "{}")
            return
        if lines:
            end = self._line_break(last.value.end).start()
            yield Splice(end, end, "".join(margin + line for line in lines))
        for entry in entries:
            if entry.key in gone and not self._before(entry.start).strip():
                yield self._without_lines(entry)
        if first.key in gone and self._before(first.start).strip():  # It shares its line with the dash of a list.
            end = self._line_break(first.value.end).start()
            has_comments = not kept or "#" in self._text[end : kept[0].start]
            yield Splice(first.start, end if has_comments else kept[0].start)

    def _changing_flow(
        self, entries: list[Entry], last: Entry, gone: set[str | int], added: list[Addition]
    ) -> Iterator[Splice]:
        for entry in entries:
            if entry.key in gone and self._has_own_lines(entry):
                yield self._without_lines(entry)
            elif entry.key in gone:
                yield Splice(entry.start, entry.value.end)
                yield from self._comma_after(entry)
        end, items = last.value.end, list(map(self._in_flow, added))
        trailing_comma = "," * len(self._comma_after(entries[-1]))
        if items and self._has_own_lines(last):
            margin, line_end = self.newline + self._before(last.start), self._line_break(end).start()
            comma = "" if self._comma_after(last) else ","
            lines = ",".join(margin + item for item in items) + trailing_comma
            yield Splice(end, line_end, comma + self._text[end:line_end] + lines)
            return
        if items:
            yield Splice(end, end, "".join(f", {item}" for item in items))
        if not trailing_comma:
            for comma_and_space in self._comma_after(last):
                before_comment = self._text.startswith("#", comma_and_space.end)
                yield comma_and_space._replace(text=" " * before_comment)

    def _in_flow(self, addition: Addition) -> str:
        key, value = addition
        if isinstance(key, int):
            return self.written(value)
        return f"{json.dumps(key) if self._as_json else self.written(key)}: {self.written(value)}"

    def _in_block(self, addition: Addition, like: Entry, margin: str) -> str:
        key, value = addition
        if isinstance(key, str):
            return self.as_block(key, value, margin)
        if isinstance(value, dict) and value and like.value.entries and not like.value.flow:
            return "- " + f"{margin}  ".join(map(self._in_flow, value.items()))
        return f"- {self.written(value)}"

    def as_block(self, key: str, value: object, margin: str) -> str:
        """A collection of mappings, such as the rules or the groups, gets a line for each."""
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            lines = [f"- {self.written(item)}" for item in value]
        elif isinstance(value, dict) and value and all(isinstance(item, dict) for item in value.values()):
            lines = list(map(self._in_flow, value.items()))
        else:
            return self._in_flow((key, value))
        return f"{self.written(key)}:" + "".join(f"{margin}  {line}" for line in lines)

    def _comma_after(self, entry: Entry) -> list[Splice]:
        comma = _COMMA.match(self._text, entry.value.end)
        return [Splice(*comma.span(1))] if comma else []

    def _has_own_lines(self, entry: Entry) -> bool:
        line_end = self._line_break(entry.value.end).start()
        alone = not self._before(entry.start).strip() and _NOTHING_MORE.match(self._text, entry.value.end)
        return bool(alone) and all(comma.start < line_end for comma in self._comma_after(entry))

    def _without_lines(self, entry: Entry) -> Splice:
        return Splice(entry.start - len(self._before(entry.start)), self._line_break(entry.value.end).end())

    def _before(self, position: int) -> str:
        """What its line has to the left of it."""
        return self._text[self._line_starts[bisect(self._line_starts, position) - 1] : position]

    def _line_break(self, position: int) -> re.Match[str]:
        return next(_BREAK.finditer(self._text, position))
