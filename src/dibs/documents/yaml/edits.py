"""Changes some values of a YAML or JSON text, and leaves the rest as it was written.

A patch is a mapping that names only what changes. None takes an entry out. The keys of a list are its indexes, and
AT_END adds to it. A list stands for a set: the items that stay keep their places.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dibs.core.reasons import Refusal
from dibs.documents.fields import tidy_key, tidy_name
from dibs.documents.yaml.layout import Node, layout_of
from dibs.documents.yaml.reading import YamlFile
from dibs.documents.yaml.splices import Addition, Splice, Splicer

Patch = dict[Any, Any]

AT_END = -1


class Keyword(str):
    """A key that the text may spell in another letter case, or with `-` for `_`. A name's letter case counts."""


def edited(text: str, patch: Patch) -> str:
    """Of a text that `YamlFile` accepts. The result is read back, and refused unless it says just what was meant."""
    root = layout_of(text)
    old = root.data if root else None
    splicer = Splicer(text, as_json=bool(old) and _is_json(text))
    if root and old:
        splices = list(_splices(splicer, root, patch))
        splices += _handing_on_anchors(splicer, text, root, splices)
    else:
        splices = [_first_entries(splicer, text, root, patched(None, patch))]
    new = _spliced(text, splices)
    with suppress(Refusal):
        if _meaning(YamlFile(new, "policy").data) == _meaning(patched(old, patch)):
            return new
    raise Refusal("unsupported", "This part is written in a way that a form cannot safely change. Edit it as text.")


def patched(old: Any, patch: Any) -> Any:
    patch = _spelt_for(old, patch)
    if not isinstance(patch, dict):
        return patch
    is_list = isinstance(old, list) or any(isinstance(key, int) for key in patch)
    entries = _entries_of(old)
    for key, change in patch.items():
        entries[key] = patched(entries.get(key), change)
        if change is None or (entries[key] == {} and isinstance(key, Keyword)):
            del entries[key]
    return list(entries.values()) if is_list else entries


def _entries_of(data: Any) -> dict[Any, Any]:
    return dict(enumerate(data) if isinstance(data, list) else data if isinstance(data, dict) else ())


def _spelt_for(old: Any, patch: Any) -> Any:
    """With the keys that `old` has."""
    if isinstance(old, list) and isinstance(patch, str | list):
        wanted = [patch] if isinstance(patch, str) else patch
        had, stay = set(map(repr, old)), set(map(repr, wanted))
        gone = {index: None for index, item in enumerate(old) if repr(item) not in stay}
        return gone | dict(enumerate((item for item in wanted if repr(item) not in had), len(old)))
    if isinstance(old, dict) and isinstance(patch, dict):
        keywords, names = {tidy_key(key): Keyword(key) for key in old}, {tidy_name(key): key for key in old}
        return {(keywords if isinstance(key, Keyword) else names).get(key, key): each for key, each in patch.items()}
    return patch


def _splices(splicer: Splicer, node: Node, patch: Any) -> Iterator[Splice]:
    patch = _spelt_for(node.data, patch)
    if node.entries is None or not isinstance(patch, dict):
        yield splicer.replacing(node, patched(node.data, patch))
        return
    own, old = {entry.key: entry.value for entry in node.entries}, _entries_of(node.data)
    gone: set[str | int] = set()
    added: list[Addition] = []
    for key, change in patch.items():
        new = patched(old.get(key), change)
        new = None if new == {} and isinstance(key, Keyword) else new
        if new == old.get(key) and (new is not None or isinstance(key, str)):
            continue
        if key not in own:
            added.append((key, new))  # A null hides what `<<` brings.
        elif new is not None:
            yield from _splices(splicer, own[key], change)
        else:
            gone.add(key)
            added += [(key, None)] * _is_merged(key, own.get("<<"))
    yield from splicer.changing(node, gone, added)


def _is_merged(key: str | int, merge: Node | None) -> bool:
    sources = [] if merge is None else merge.data if isinstance(merge.data, list) else [merge.data]
    return any(tidy_key(name) == tidy_key(key) for source in sources for name in source)


def _handing_on_anchors(splicer: Splicer, text: str, root: Node, splices: list[Splice]) -> list[Splice]:
    """A value that others refer to must not change for them, so the first of those gets the old one and its anchor."""
    more: list[Splice] = []
    handed_on: set[Node] = set()
    for alias in root.walk():
        source = alias.alias_of
        if source is None or source in handed_on or _is_covered(alias, splices):
            continue
        if _is_covered(source, splices) or _reads_otherwise(source, text, splices):
            handed_on.add(source)
            more.append(Splice(alias.start, alias.end, f"&{source.anchor} {splicer.written(source.data)}"))
            anchor = re.compile(rf"&{re.escape(source.anchor or '')} *").search(text, source.start)
            if anchor and not _is_covered(source, splices):
                more.append(Splice(*anchor.span()))
    return more


def _is_covered(node: Node, splices: list[Splice]) -> bool:
    return any(splice.start <= node.start and node.end <= splice.end for splice in splices)


def _reads_otherwise(node: Node, text: str, splices: list[Splice]) -> bool:
    """What is added to a block goes at the end of its last line, which is past its last value."""
    rest_of_line = re.compile(r"[^\r\n]*").match(text, node.end)
    end = rest_of_line.end() + 1 if rest_of_line and node.entries and not node.flow else node.end
    return any(splice.start < end and node.start < splice.end for splice in splices)


def _first_entries(splicer: Splicer, text: str, root: Node | None, data: dict[str, object]) -> Splice:
    newline = splicer.newline
    lines = newline.join(splicer.as_block(key, value, newline) for key, value in data.items())
    start, end = (root.start, root.end) if root else (len(text), len(text))
    on_a_new_line = start == 0 or text[start - 1] in "\r\n"
    return Splice(start, end, newline * (not on_a_new_line) + lines + newline * (end == len(text)))


def _spliced(text: str, splices: list[Splice]) -> str:
    """Splices at one place keep their order, so what an inner mapping gains comes before what its parent does."""
    pieces, done = [], 0
    for splice in sorted(splices, key=lambda splice: splice.start):
        pieces += [text[done : splice.start], splice.text]
        done = max(done, splice.end)
    return "".join(pieces) + text[done:]


def _meaning(data: Any) -> Any:
    """A key with no value, or with an empty one, counts as absent."""
    if isinstance(data, dict):
        return {key: value for key, each in data.items() if (value := _meaning(each)) is not None} or None
    return list(map(_meaning, data)) or None if isinstance(data, list) else data


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
