"""The Standard Workload Format of the Parallel Workloads Archive: a header of comments, then 18 numbers to a job."""

import math
import re
from typing import NamedTuple

from dibs.core.nodes.spec import NodeSpec
from dibs.core.playback import Script
from dibs.core.text.units import LONGEST_DURATION, MOST_CPUS
from dibs.simulator.scenario import Arrival
from dibs.simulator.traces.machine import Size, Spreader, pool_of
from dibs.simulator.traces.skips import Skip, Skips
from dibs.simulator.traces.source import Source
from dibs.simulator.workload import Workload

FIELDS = 18

_HEADER = re.compile(r"\s*;+\s*(\w+)\s*:\s*([0-9]{1,3}(?:,[0-9]{3}){1,3}|[0-9]{1,12})(?![,.]?[0-9])")


class _Record(NamedTuple):
    number: float
    submitted: float
    ran_for: float
    allocated: float
    requested: float
    time_limit: float
    user: float


def swf_workload(source: Source, nodes: list[NodeSpec] | None = None) -> Workload:
    """Given nodes, a job that is too wide for one is spread over several."""
    comments = filter(None, (_HEADER.match(line) for _, line in source.lines()))
    header = {comment[1].lower(): int(comment[2].replace(",", "")) for comment in comments}
    processors = header.get("maxprocs") or header.get("maxnodes", 0)
    if not (processors or nodes):
        message = (
            "It does not say how large the machine is. Add a first line such as `; MaxProcs: 128`, or use --nodes."
        )
        raise source.refusal(message)
    machine = nodes or [pool_of(processors)]
    skips, spreader, arrivals = Skips(source), Spreader(machine), []
    for number, line in source.lines():
        if not line.lstrip().startswith(";"):
            try:
                arrivals.append(_arrival(_record(line), processors or MOST_CPUS, spreader))
                skips.keep(arrivals[-1].asked.get("nodes", 1))
            except Skip as skip:
                skips.add(skip, number)
    assumed = [] if nodes else ["The machine is one pool of processors, and memory holds no job back."]
    if spreader.changed:
        assumed.append(f"Jobs that no one node can hold are spread over several ({spreader.changed:,}).")
    return skips.workload(machine, arrivals, assumed, header.get("unixstarttime"))


def _record(line: str) -> _Record:
    fields = line.partition(";")[0].split()
    try:
        record = _Record(*(float(fields[place - 1]) for place in (1, 2, 4, 5, 8, 9, 12)))
    except (ValueError, IndexError):
        record = None
    if record is None or len(fields) < FIELDS or not math.isfinite(sum(record)):
        raise Skip(f"not a row of {FIELDS} numbers")
    return record


def _arrival(record: _Record, processors: int, spreader: Spreader) -> Arrival:
    size = record.requested if record.requested > 0 else record.allocated
    if size <= 0:
        raise Skip("no number of processors")
    if record.ran_for <= 0:
        raise Skip("no run time")
    if record.time_limit <= 0:
        raise Skip("no requested time")
    if record.submitted < 0:
        raise Skip("no submit time")
    if max(record.submitted, record.ran_for) > LONGEST_DURATION:
        raise Skip("a time of over a hundred years")
    if max(record.allocated, record.requested) > processors:
        raise Skip("more processors than the machine has")
    asked = spreader.asked_by(Size(math.ceil(size)), min(record.time_limit, LONGEST_DURATION), is_parallel=True)
    user = f"user{record.user:.0f}" if record.user >= 0 else "unknown"
    script = Script(min(record.ran_for, record.time_limit))
    return Arrival(record.submitted, f"job{record.number:.0f}", user, asked, script)
