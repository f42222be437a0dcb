"""Where each value of a YAML document stands in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events

from dibs.documents.yaml.reading import with_merged, with_pairs_joined, with_plain_spaces

NULLS = ("", "~", "null", "Null", "NULL")
GAP = r"(?:\s|#[^\r\n]*+)*+"

_TO_COLON = re.compile(GAP + ":")
_TO_DASH = re.compile(r"(?:\s|#[^\r\n]*+|[&!]\S*+)*+(?=-)")


@dataclass(eq=False)
class Node:
    start: int
    end: int
    data: Any = None  # As `YamlFile` reads it.
    entries: list["Entry"] | None = None  # Of a mapping or a list that is written out here.
    flow: bool = False
    lead: str = ""  # What has to be written before a value, where there is none yet.
    anchor: str | None = None
    alias_of: "Node | None" = None

    def walk(self) -> Iterator["Node"]:
        yield self
        for entry in self.entries or ():
            yield from entry.value.walk()


class Entry(NamedTuple):
    key: str | int
    start: int  # Of its key or its dash.
    value: Node


def layout_of(text: str) -> Node | None:
    """Of a text that `YamlFile` accepts. None if it has no document."""
    reader = _Reader(text)
    roots = [reader.node(next(reader.events)) for each in reader.events if isinstance(each, events.DocumentStartEvent)]
    written = [root for root in roots if root.end > root.start]
    return next((root for root in written if root.data is not None), written[0] if written else None)


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = with_plain_spaces(text)
        self._anchors: dict[str, Node] = {}
        self.events: Iterator[Any] = YAML(typ="safe", pure=True).parse(self._text)

    def node(self, event: Any) -> Node:
        node = Node(event.start_mark.index, event.end_mark.index)
        if isinstance(event, events.AliasEvent):
            node.alias_of = self._anchors[event.anchor]
            node.data = node.alias_of.data
            return node
        if event.anchor:
            node.anchor, self._anchors[event.anchor] = event.anchor, node
        if isinstance(event, events.ScalarEvent):
            is_null = str(event.tag).endswith(":null") or (event.implicit[0] and event.value in NULLS)
            node.data = None if is_null else with_pairs_joined(event.value)
            node.end = node.start + len(self._text[node.start : node.end].rstrip())
        else:
            self._fill(node, event)
        return node

    def _fill(self, node: Node, opening: Any) -> None:
        is_mapping = isinstance(opening, events.MappingStartEvent)
        node.flow, node.entries, node.end = bool(opening.flow_style), [], node.start
        while not isinstance(event := next(self.events), events.CollectionEndEvent):
            entry = self._pair(event) if is_mapping else self._item(node, len(node.entries), event)
            node.entries.append(entry)
            node.end = entry.value.end
        if node.flow and event.end_mark.index > event.start_mark.index:  # `[a: b]` has a mapping with no braces.
            node.end = event.end_mark.index
        values = {entry.key: entry.value.data for entry in node.entries}
        node.data = _merged(values) if is_mapping else list(values.values())

    def _pair(self, event: Any) -> Entry:
        key, value = self.node(event), self.node(next(self.events))
        if value.start == value.end:  # The parser puts an empty value wherever it has got to.
            colon = _TO_COLON.match(self._text, key.end)
            value.start = value.end = colon.end() if colon else key.end
            value.lead = " " if colon else ": "
        return Entry(key.data if key.alias_of else event.value, key.start, value)

    def _item(self, parent: Node, index: int, event: Any) -> Entry:
        value = self.node(event)
        dash = None if parent.flow else _TO_DASH.match(self._text, parent.end)
        if dash and value.start == value.end:
            value.start = value.end = dash.end() + 1
            value.lead = " "
        return Entry(index, dash.end() if dash else value.start, value)


def _merged(values: dict[Any, Any]) -> dict[str, object]:
    sources = values.pop("<<", [])
    return with_merged(values, sources if isinstance(sources, list) else [sources])
