"""Turns sacct's rows into a workload, and says what had to be assumed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from dibs.core.nodes.spec import NodeSpec
from dibs.core.playback import Script
from dibs.core.reasons import listing
from dibs.simulator.scenario import Arrival
from dibs.simulator.traces.machine import Spreader
from dibs.simulator.traces.sacct.least_machine import least_machine_for
from dibs.simulator.traces.sacct.runs import STEP, STEP_ID, Run, missing_among, run_in
from dibs.simulator.traces.sacct.table import Layout, Row, rows_in
from dibs.simulator.traces.sacct.values import CUT
from dibs.simulator.traces.skips import Skip, Skips
from dibs.simulator.traces.source import Source
from dibs.simulator.workload import Workload

FORMAT = "JobID,User,Submit,Eligible,Start,End,Elapsed,Timelimit,State,AllocTRES,NodeList,JobName"
ADVICE = f"This makes a good file:\n  sacct -a -X -D -P -S now-30days -o {FORMAT} > jobs.txt"

_MATTER_IF_CUT = {"user": "User", "alloctres": "AllocTRES", "reqtres": "ReqTRES", "reqmem": "ReqMem"}


def sacct_workload(source: Source, nodes: list[NodeSpec] | None = None, columns: str | None = None) -> Workload:
    """`columns` is for output that has no header: what came after --format."""
    skips, heads, cut = Skips(source), set[str](), Counter[str]()
    found: dict[object, Run] = {}
    for number, row in _rows(source, columns, skips):
        try:
            run = run_in(row)
        except Skip as skip:
            skips.add(skip, number)
            continue
        heads.update(row)
        cut.update(name for head, name in _MATTER_IF_CUT.items() if row.get(head, "").endswith(CUT))
        # A requeued job comes again with other times. Outputs whose periods overlap repeat a job with the same ones.
        is_named = run.id and not run.id.endswith(CUT)
        key = (row.get("cluster"), run.id, run.submitted, run.started) if is_named else number
        if key in found:
            skips.add("the same run as an earlier row", number)
        else:
            skips.keep(max(run.size.nodes, len(run.hosts)))
        found[key] = max(found.get(key, run), run, key=lambda each: each.ran_for)
    runs = list(found.values())
    skips.check_some_are_left()

    nodes, assumed = (nodes, []) if nodes else least_machine_for(source, runs)
    spreader, began = Spreader(nodes), min(run.arrives for run in runs)
    arrivals = [
        Arrival(
            run.arrives - began,
            run.name,
            run.user,
            spreader.asked_by(run.size, run.time_limit, is_parallel=run.size.nodes > 1),
            Script(min(run.ran_for, run.time_limit or run.ran_for)),
        )
        for run in runs
    ]
    assumed += [*_for_want_of_columns(heads), *_about_jobs(runs, spreader.changed, cut)]
    return skips.workload(nodes, arrivals, assumed, began)


def _rows(source: Source, columns: str | None, skips: Skips) -> Iterator[tuple[int, Row]]:
    checked: Layout | None = None
    for number, line, layout in rows_in(source.lines(), columns):
        if layout is None:
            skips.add("above the header", number)
            continue
        if layout is not checked and (missing := missing_among(layout.heads)):
            raise source.refusal(f"This sacct output has no column for {listing(missing, word='or')}. {ADVICE}")
        checked = layout
        try:
            yield number, layout.row(line)
        except Skip as skip:
            skips.add(STEP if STEP_ID.match(line.lstrip()) else skip, number)
    if checked is None and skips.counts:
        message = "This looks like sacct output with no header. Name its columns with --columns, as they were after"
        raise source.refusal(f"{message} sacct's --format. {ADVICE}")


def _for_want_of_columns(heads: set[str]) -> Iterator[str]:
    if heads.isdisjoint(("user", "uid")):
        yield f"With no User column, {'each account counts as' if 'account' in heads else 'all jobs have'} one user."
    if heads.isdisjoint(("timelimit", "timelimitraw")):
        yield "With no Timelimit column, jobs have the policy's default time limit, or none."
    if heads.isdisjoint(("alloctres", "reqtres", "allocgres", "reqgres")):
        yield "With no AllocTRES column, no job asks for GPUs."


def _about_jobs(runs: Sequence[Run], spread_anew: int, cut: Counter[str]) -> Iterator[str]:
    counts = {
        "Jobs that were still running end where the record does": sum(run.is_running for run in runs),
        "Jobs that ran past their time limit end at it": sum(
            run.ran_for > (run.time_limit or math.inf) for run in runs
        ),
        "Jobs that were held back arrive when they became eligible": sum(run.arrives > run.submitted for run in runs),
        "Jobs whose memory is not given have the policy's default": sum(not run.size.memory for run in runs),
        "Parts of heterogeneous jobs are scheduled each by itself": sum("+" in run.id[:-1] for run in runs),
        "Jobs of several nodes are spread over another number of them, so as to fit": spread_anew,
    }
    for name, rows in cut.items():
        counts[f"What sacct cut off the end of {name} is lost; with -P it cuts nothing"] = rows
    return (f"{sentence} ({count:,})." for sentence, count in counts.items() if count)
