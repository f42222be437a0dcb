"""Records as HTML, for notebooks."""

import shlex
import time
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from dibs.client.records.record import Listing, Record
from dibs.core.reasons import escaped
from dibs.core.text.units import format_bytes, format_duration

MOST_ROWS = 60
_SIZES = ("memory", "memory_limit", "peak_memory")
_DURATIONS = ("time_limit", "cpu_time", "idle_timeout", "cooldown", "interval", "timeout", "start")
_MOMENTS = (
    *("at", "submitted", "started", "attempt_started", "finished", "since", "until", "deadline"),
    *("created", "expires"),
)
_FIRST = ("id", "name", "state", "reason")
_HIDDEN = ("token", "may_cancel", "may_change", "may_open")


def record_table(record: Record) -> str:
    """A row for each field that says something."""
    names = dict.fromkeys([*(name for name in _FIRST if name in record), *record])
    cells = {name: _cell(name, getattr(record, name)) for name in names if name not in _HIDDEN}
    return _table(_row([name], [cell]) for name, cell in cells.items() if cell)


def listing_table(records: Sequence[Record]) -> str:
    """Of a long one, both ends."""
    names = (records[0]._columns or records[0]._brief).split() or list(records[0])
    left_out = len(records) - MOST_ROWS
    shown = [*records[: MOST_ROWS // 2], *records[-MOST_ROWS // 2 :]] if left_out > 0 else records
    rows = [_row([], [_cell(name, getattr(record, name, None)) for name in names]) for record in shown]
    if left_out > 0:
        rows.insert(MOST_ROWS // 2, f'<tr><td colspan="{len(names)}">{left_out:,} more</td></tr>')
    return _table([_row(names, []), *rows])


def _table(rows: Iterable[str]) -> str:
    # Without these classes, whatever stands between two dollar signs is typeset as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'


def _row(heads: Iterable[str], cells: Iterable[str]) -> str:
    tagged = [*(("th", escape(head)) for head in heads), *(("td", cell) for cell in cells)]
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{html}</{tag}>' for tag, html in tagged) + "</tr>"


def _cell(name: str, value: Any) -> str:
    if isinstance(value, Listing):
        return listing_table(value) if value else ""
    if isinstance(value, Record) and any(isinstance(each, list) and each for each in value.values()):
        return record_table(value)
    text = "\n".join(map(escaped, _text(name, value).split("\n")))
    return f"<pre>{escape(text)}</pre>" if "\n" in text else escape(text)


def _text(name: str, value: Any) -> str:
    match value:
        case None:
            return ""
        case {"message": str(message)}:
            return message
        case dict():
            parts = [f"{key}: {text}" for key, each in value.items() if (text := _text(key, each))]
            return ("\n" if name == "sources" else ", ").join(parts) or ("no limit" if name == "max" else "")
        case list() if name == "command":
            return shlex.join(value)
        case list():
            parts = [_text(name, each) for each in value]
            return (" " if all(part.endswith(".") for part in parts) else ", ").join(parts)
        case bool():
            return "yes" if value else "no"
        case int() | float() if name in _SIZES:
            return format_bytes(int(value))
        case int() | float() if name in _DURATIONS:
            return format_duration(value)
        case int() | float() if name in _MOMENTS:
            return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(value))
    return str(round(value, 3) if isinstance(value, float) else value)
