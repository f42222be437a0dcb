"""The lines of `dibs top`, fitted to a window. All is built as Text, so nothing that users wrote is read as markup."""

import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from dibs.cli.output import Json, as_text
from dibs.core.text.units import format_bytes, format_count, format_duration, format_roughly

WIDEST_CELL, NARROWEST_NOTE, WIDEST_BAR = 20, 24, 40
MOST_LINES_A_ROW = 4
_RESOURCES = {"cpu": "CPU", "memory": "Memory", "gpu": "GPU"}


class Table(NamedTuple):
    """The last column takes what is left of the width. Those that are `spare` go, in that order, to make room."""

    heads: Sequence[str]
    rows: Sequence[Sequence[object]]
    total: int
    spare: Sequence[str]


def lay_out(view: Json, width: int, height: int = sys.maxsize, trouble: str | None = None) -> list[Text]:
    is_live = height != sys.maxsize
    troubles = [f"Not up to date. {trouble}"] if trouble else view["troubles"][:3]
    lines = [
        Text(_summary(view) + ("  (q leaves)" if is_live else ""), "bold"),
        *(Text(as_text(each), "red") for each in troubles),
        *_gauges(view["totals"], width),
    ]
    tables = [table for table in (_users(view), _running(view), _waiting(view)) if table.rows]
    for table, room in zip(tables, _shares(tables, height - len(lines) - 2 * len(tables)), strict=True):
        lines += [Text(), *_drawn(table, room, width, height - len(lines) - 2 if table is tables[-1] else room)]
    for line in lines:
        line.rstrip()
        line.truncate(width, overflow="ellipsis")
    return lines[:height]


def _summary(view: Json) -> str:
    totals, queue = view["totals"], view["queue"]
    amiss = ", ".join(f"{count} {state}" for state, count in totals["states"].items() if state != "ready")
    nodes = format_count(totals["nodes"], "node") + (f" ({amiss})" if amiss else "")
    later = f", {queue['not_yet_queued']} held back" if queue["not_yet_queued"] else ""
    clock = time.strftime("%H:%M:%S", time.localtime(view["at"]))
    return f"{clock}  {totals['jobs']} running, {queue['total']} waiting{later}  {nodes}"


def _amount(resource: str, value: float) -> str:
    return format_bytes(int(value)) if resource == "memory" else f"{round(value, 3):g}"


def _gauges(totals: Json, width: int) -> Iterator[Text]:
    length = min(WIDEST_BAR, width // 3)
    for resource, label in _RESOURCES.items():
        offered, used, idle, others = (totals[part][resource] for part in ("offered", "used", "idle", "others"))
        if not (offered or used):
            continue
        whole = max(offered, used + others)
        busy_to, used_to, taken_to = (round(length * part / whole) for part in (used - idle, used, used + others))
        bar = [
            ("#" * busy_to, "green"),
            ("=" * (used_to - busy_to), "yellow"),
            ("+" * (taken_to - used_to), "blue"),
            ("." * (length - taken_to), "dim"),
        ]
        parts = {f"of {_amount(resource, offered)} held": used, "idle": idle, "outside Dibs": others}
        words = [f"{_amount(resource, n)} {what}" for what, n in parts.items() if n or what.endswith("held")]
        yield Text.assemble(f"{label:7}[", *bar, "] ", ", ".join(words))


def _amounts(resources: Json) -> list[str | None]:
    return [_amount(name, resources[name]) if resources[name] else None for name in _RESOURCES]


def _users(view: Json) -> Table:
    def row(part: Json) -> list[object]:
        idle = zip(_amounts(part["idle"]), ("CPU", "memory", "GPU"), strict=True)
        return [part["user"], part["jobs"], *_amounts(part["used"]), ", ".join(f"{n} {of}" for n, of in idle if n)]

    heads = ["USER", "JOBS", "CPU", "MEMORY", "GPU", "IDLE"]
    return Table(heads, list(map(row, view["users"])), view["user_count"], ())


def _running(view: Json) -> Table:
    def row(job: Json) -> list[object]:
        use, (cpu, memory, gpu) = job["use"], _amounts(job["resources"])
        if use["at"]:
            cpu, memory = f"{use['cpu']:.2f}/{cpu}", f"{_roughly(use['memory'])}/{memory}"
            gpu = gpu and gpu + {True: " busy", False: " idle", None: ""}[use["gpu_active"]]
        ran = format_duration(max(0, round(view["at"] - job["attempt_started"])))
        ran += f"/{format_duration(job['time_limit'])}" if job["time_limit"] else ""
        note = job["state"] if job["state"] != "running" else use["why_idle"]["message"] if use["why_idle"] else ""
        return [job["id"], job["name"], job["user"], job["node"], cpu, memory, gpu, ran, note]

    heads = ["RUNNING", "NAME", "USER", "NODE", "CPU", "MEMORY", "GPU", "TIME", "NOTE"]
    return Table(heads, list(map(row, view["jobs"])), view["totals"]["jobs"], ("NODE", "NOTE", "TIME", "USER"))


def _roughly(memory: int) -> str:
    """In whole mebibytes, until it comes to gibibytes."""
    return format_bytes(memory >> 20 << 20 or memory)


def _waiting(view: Json) -> Table:
    def row(job: Json) -> list[object]:
        at, waited = job["expected_start"]["at"], format_roughly(max(0, round(view["at"] - job["waiting_since"])))
        start = "unknown" if at is None else f"in {format_roughly(max(0, round(at - view['at'])))}"
        which = job["id"] + (f" +{job['tasks'] - 1}" if job["tasks"] > 1 else "")
        return [which, job["name"], job["user"], *_amounts(job["resources"]), waited, start, job["reason"]["message"]]

    queue = view["queue"]
    total = len(queue["jobs"]) + max(0, queue["total"] - sum(job["tasks"] for job in queue["jobs"]))
    heads = ["WAITING", "NAME", "USER", "CPU", "MEMORY", "GPU", "WAITED", "STARTS", "WHY"]
    return Table(heads, list(map(row, queue["jobs"])), total, ("WAITED", "MEMORY", "GPU", "CPU", "USER"))


def _shares(tables: Sequence[Table], lines: int) -> list[int]:
    """Equal ones, except that what a short table does not need goes to the others."""
    needs = [len(table.rows) + (table.total > len(table.rows)) for table in tables]
    shares = [0] * len(tables)
    for turn, index in enumerate(sorted(range(len(tables)), key=needs.__getitem__)):
        shares[index] = max(1, min(needs[index], (lines - sum(shares)) // (len(tables) - turn)))
    return shares


def _drawn(table: Table, room: int, width: int, lines: int) -> Iterator[Text]:
    """`room` is in rows. Any more `lines` than that go to the last column's text."""
    rows = table.rows[: room if table.total <= room else max(1, room - 1)]
    cells = [dict(zip(table.heads, map(as_text, row), strict=True)) for row in rows]
    widths = _widths(table, cells, width)
    last = table.heads[-1]
    has_last = widths.pop(last, None) is not None
    indent = sum(widths.values()) + 2 * len(widths)

    def start_of(row: dict[str, str]) -> Text:
        parts = {head: Text(row[head]) for head in widths}
        for head, part in parts.items():
            part.truncate(widths[head], overflow="ellipsis", pad=True)
        return Text("  ").join([*parts.values(), Text()])

    yield Text.assemble(start_of({head: head for head in widths}), last * has_last, style="bold")
    lines_each = min(MOST_LINES_A_ROW, 1 + max(0, lines - room) // len(rows))
    for row in cells:
        pieces = textwrap.wrap(row[last] * has_last, max(1, width - indent)) or [""]
        first, *rest = *pieces[: lines_each - 1], " ".join(pieces[lines_each - 1 :])
        yield start_of(row) + first
        yield from (Text(" " * indent + piece) for piece in rest if piece)
    if len(rows) < min(room, table.total):
        yield Text(f"and {table.total - len(rows)} more", "dim")


def _widths(table: Table, cells: Sequence[dict[str, str]], width: int) -> dict[str, int]:
    """Of the columns that have something to show, and room."""
    widths = {
        head: min(
            NARROWEST_NOTE if head == table.heads[-1] else WIDEST_CELL,
            max(len(head), *(cell_len(row[head]) for row in cells)),
        )
        for head in table.heads
        if any(row[head] not in ("", "-") for row in cells)
    }
    for head in table.spare:
        if sum(widths.values()) + 2 * (len(widths) - 1) > width:
            widths.pop(head, None)
    return widths
