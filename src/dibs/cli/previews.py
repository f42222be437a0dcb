"""Printing a policy's preview: the summary first, then a table for each finding."""

from collections.abc import Iterable, Sequence

from dibs.cli.output import Json, notice, print_table, say
from dibs.core.text.units import format_count, format_roughly

ROWS_SHOWN = 15

_VERDICTS = {"longer": "{} longer", "shorter": "{} less", "unclear": "could be chance"}


def print_preview(preview: Json) -> None:
    say("\n".join(preview["summary"]))
    for key, title in ("refused", "Would be refused"), ("stopped", "Would be stopped"):
        harms = ([row["user"], row["jobs"], f"{row['id']} ({row['name']})", row["message"]] for row in preview[key])
        _section(title, ["USER", "JOBS", "SUCH AS", "WHY"], harms)
    if preview["projects"]:
        say("\n".join(["", "Saved projects", *preview["projects"]]))
    groups = [{**row, "name": f"group {row['name']}"} for row in preview["groups"]]
    changed = (row for change in _VERDICTS for row in preview["people"] + groups if row["change"] == change)
    _section(
        "Waits", ["WHO", "JOBS", "MEAN WAIT", "WOULD BE", "LONGEST", "WOULD BE", "CHANGE"], map(_waits_row, changed)
    )
    heads = ["ID", "NAME", "USER", "JOBS", "STARTS IN", "WOULD BE", "NOTE"]
    _section("Waiting now, with the terms that they have", heads, map(_waiting_row, preview["queue"]["jobs"]))
    notice("\n".join(["", *preview["notices"], *_method(preview), "Nothing was applied."]))


def _section(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if rows := list(rows):
        say(f"\n{title}")
        print_table(heads, rows[:ROWS_SHOWN])
        if len(rows) > ROWS_SHOWN:
            say(f"... and {len(rows) - ROWS_SHOWN} more, which --json lists.")


def _waits_row(row: Json) -> list[object]:
    waits = (format_roughly(row[key]) for key in ("before", "after", "longest_before", "longest_after"))
    verdict = _VERDICTS[row["change"]].format(format_roughly(abs(row["after"] - row["before"])))
    return [row["name"], row["jobs"], *waits, verdict]


def _waiting_row(row: Json) -> list[object]:
    starts = ("never" if row[key] is None else format_roughly(row[key]) for key in ("before", "after"))
    return [row["id"], row["name"], row["user"], row["jobs"], *starts, row["message"] or ""]


def _method(preview: Json) -> Iterable[str]:
    replay = preview["replay"]
    if replay["jobs"]:
        period = format_roughly(replay["until"] - replay["since"])
        yield f"Replayed {format_count(replay['played'], 'job')} over {period}, against version {preview['version']}."
    yield from (f"Left out {format_count(count, 'job')}: {cause}." for cause, count in replay["left_out"].items())
    yield from preview["caveats"]
