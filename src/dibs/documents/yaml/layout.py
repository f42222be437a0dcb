"""What each value of a YAML document is, and where it stands in the text. Scalars stay text (`3.10`, `1:30:00`)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events

from dibs.core.text.decoding import LARGEST_DOCUMENT
from dibs.documents.fields import tidy_key, tidy_name
from dibs.documents.yaml.typography import pasted_in, with_plain_spaces

# Each holds with aliases written out. They are counted and not expanded, so a bomb costs only its own few lines.
MOST_VALUES = 500_000
DEEPEST_NESTING = 32

NULLS = ("", "~", "null", "Null", "NULL")
GAP = r"(?:\s|#[^\r\n]*+)*+"

_KINDS = ("str", "int", "float", "bool", "null", "timestamp", "map", "seq", "merge")
_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in _KINDS}
_TO_COLON = re.compile(GAP + ":")
_TO_DASH = re.compile(r"(?:\s|#[^\r\n]*+|[&!]\S*+)*+(?=-)")


class Misread(Exception):
    """YAML that parses, but that we do not take."""

    def __init__(self, position: int, message: str) -> None:
        self.position, self.message = position, message


@dataclass(eq=False, slots=True)
class Node:
    start: int
    end: int
    data: Any = None  # An alias shares that of its anchor.
    entries: list["Entry"] | None = None  # Of a mapping or a list that is written out here.
    flow: bool = False
    lead: str = ""  # What has to be written before a value, where there is none yet.
    anchor: str | None = None
    alias_of: "Node | None" = None
    height: int = 0

    def walk(self) -> Iterator["Node"]:
        yield self
        for entry in self.entries or ():
            yield from entry.value.walk()


class Entry(NamedTuple):
    key: str | int
    start: int  # Of its key or its dash.
    value: Node


class _Anchored(NamedTuple):
    node: Node
    values: int
    characters: int


def layout_of(text: str) -> Node | None:
    """None if it has no document. Raises Misread, or whatever the parser does."""
    if len(text) > LARGEST_DOCUMENT:
        raise Misread(0, f"It has {len(text):,} characters, and a file may have {LARGEST_DOCUMENT:,}.")
    if (marks := sum(map(text.count, ":,\n"))) > MOST_VALUES:  # About as many as its values, which are slow to count.
        raise Misread(0, f"It has {marks:,} lines, colons and commas, and a file may have {MOST_VALUES:,}.")
    reader, found = _Reader(text), None
    for event in reader.events:
        if isinstance(event, events.DocumentStartEvent):
            root = reader.node(next(reader.events), 0)
            if found is None or found.data is None:
                found = root if root.end > root.start else found
            elif root.data is not None:
                raise Misread(root.start, "A second document starts here. Remove the --- above it.")
    return found


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = with_plain_spaces(text)
        self._anchors: dict[str, _Anchored | None] = {}  # None while it is being read.
        self._values = self._characters = 0
        self.events: Iterator[Any] = YAML(typ="safe", pure=True).parse(self._text)

    def node(self, event: Any, depth: int) -> Node:
        node = Node(event.start_mark.index, event.end_mark.index)
        if isinstance(event, events.AliasEvent):
            node.alias_of, values, characters = self._anchored(event.anchor, node)
            node.data, node.height = node.alias_of.data, node.alias_of.height
            self._count(node, depth, values, characters)
            return node
        if event.tag is not None and str(event.tag) not in _PLAIN_TAGS:
            raise Misread(node.start, "YAML takes ! for a tag, and Dibs has none. If it is text, put quotes around it.")
        values, characters = self._values, self._characters
        if event.anchor:
            node.anchor, self._anchors[event.anchor] = event.anchor, None
        if isinstance(event, events.ScalarEvent):
            self._count(node, depth, 1, len(event.value))
            self._read_scalar(node, event)
        else:
            self._count(node, depth, 1, 0)
            self._fill(node, event, depth + 1)
        if event.anchor and self._anchors[event.anchor] is None:
            self._anchors[event.anchor] = _Anchored(node, self._values - values, self._characters - characters)
        return node

    def _anchored(self, name: str, alias: Node) -> _Anchored:
        if name not in self._anchors:  # It is not quoted, as it may be a password.
            raise Misread(alias.start, "This * refers to no anchor above it. If it is text, put quotes around it.")
        if (anchored := self._anchors[name]) is None:
            raise Misread(alias.start, f"*{name} is inside the value that it refers to, which so has no end.")
        return anchored

    def _count(self, node: Node, depth: int, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if depth + node.height > DEEPEST_NESTING:
            raise Misread(node.start, f"This is nested more than {DEEPEST_NESTING} deep, which is the most.")
        if self._values > MOST_VALUES or self._characters > LARGEST_DOCUMENT:
            most = (
                f"{MOST_VALUES:,} keys and values" if self._values > MOST_VALUES else f"{LARGEST_DOCUMENT:,} characters"
            )
            raise Misread(node.start, f"A file may have {most}, with its aliases written out. It passes that here.")

    def _read_scalar(self, node: Node, event: Any) -> None:
        if not event.style and (slip := pasted_in(event.value)):
            raise Misread(node.start, slip)
        is_null = str(event.tag).endswith(":null") or (event.implicit[0] and event.value in NULLS)
        node.data = None if is_null else _with_pairs_joined(event.value)
        node.end = node.start + len(self._text[node.start : node.end].rstrip())

    def _fill(self, node: Node, opening: Any, depth: int) -> None:
        is_mapping = isinstance(opening, events.MappingStartEvent)
        node.flow, node.entries, node.end = bool(opening.flow_style), [], node.start
        while not isinstance(event := next(self.events), events.CollectionEndEvent):
            entry = self._pair(event, depth) if is_mapping else self._item(node, len(node.entries), event, depth)
            node.entries.append(entry)
            node.end, node.height = entry.value.end, max(node.height, entry.value.height + 1)
        if node.flow and event.end_mark.index > event.start_mark.index:  # `[a: b]` has a mapping with no braces.
            node.end = event.end_mark.index
        node.data = _mapping_of(node.entries) if is_mapping else [entry.value.data for entry in node.entries]

    def _pair(self, event: Any, depth: int) -> Entry:
        key = self.node(event, depth)
        name = event.value if key.data is None and not key.alias_of else key.data  # A group may be called null.
        if not isinstance(name, str):
            raise Misread(key.start, "A key must be plain text. If {{ }} is a template's, fill it in first.")
        value = self.node(next(self.events), depth)
        if value.start == value.end:  # The parser puts an empty value wherever it has got to.
            colon = _TO_COLON.match(self._text, key.end)
            value.start = value.end = colon.end() if colon else key.end
            value.lead = " " if colon else ": "
        return Entry(name, key.start, value)

    def _item(self, parent: Node, index: int, event: Any, depth: int) -> Entry:
        value = self.node(event, depth)
        dash = None if parent.flow else _TO_DASH.match(self._text, parent.end)
        if dash and value.start == value.end:
            value.start = value.end = dash.end() + 1
            value.lead = " "
        return Entry(index, dash.end() if dash else value.start, value)


def _with_pairs_joined(text: str) -> str:
    """JSON escapes an emoji as two halves, which the YAML parser leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _mapping_of(entries: list[Entry]) -> dict[str, object]:
    """With what `<<` brings. Its own keys win, and then the earlier source's."""
    own: dict[str, object] = {}
    merged: dict[str, object] = {}
    names: set[str] = set()
    for key, start, value in entries:
        if (name := tidy_name(str(key))) in names:
            raise Misread(start, f"{name} is given twice. Keep one.")
        names.add(name)
        if key != "<<":
            own[str(key)] = value.data
            continue
        for source in reversed(value.data) if isinstance(value.data, list) else [value.data]:
            if not isinstance(source, dict):
                raise Misread(start, "Only a mapping can be merged with <<.")
            merged |= source
    overridden = set(map(tidy_key, own)) if merged else set()
    return {name: value for name, value in merged.items() if tidy_key(name) not in overridden} | own
