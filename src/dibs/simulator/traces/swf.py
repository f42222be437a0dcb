"""The Standard Workload Format of the Parallel Workloads Archive: a header of comments, then 18 numbers to a job."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from dibs.core.events import Changes
from dibs.core.playback import Script
from dibs.core.resources import NodeSpec
from dibs.core.units import TIB, WHOLE
from dibs.simulator.scenario import Arrival
from dibs.simulator.traces.source import Skip, Skips, Source
from dibs.simulator.workload import Workload

FIELDS = 18
MEMORY_PER_CPU = TIB  # So much that memory never holds a job back, nor is ever its largest share of the machine.

_HEADER = re.compile(r"^\s*;+\s*(\w+)\s*:\s*([0-9]{1,12})(?![0-9,.])", re.MULTILINE)


class _Record(NamedTuple):
    number: float
    submitted: float
    ran_for: float
    allocated: float
    requested: float
    time_limit: float
    user: float


def read_swf(path: Path) -> Workload:
    return swf_workload(Source.at(path))


def swf_workload(source: Source) -> Workload:
    header = {key.lower(): int(value) for key, value in _HEADER.findall(source.text)}
    processors = header.get("maxprocs") or header.get("maxnodes")
    if not processors:
        raise source.refusal("It does not say how large the machine is. Add a first line such as `; MaxProcs: 128`.")
    skips, arrivals = Skips(source), []
    for number, line in source.lines():
        if not line.lstrip().startswith(";"):
            try:
                arrivals.append(_arrival(_record(line), processors))
            except Skip as skip:
                skips.add(skip, number)
    machine = NodeSpec("machine", processors * WHOLE, processors * MEMORY_PER_CPU)
    assumed = [f"The machine is one pool of {processors:,} CPUs, and memory holds no job back."]
    return skips.workload([machine], arrivals, assumed, header.get("unixstarttime"))


def _record(line: str) -> _Record:
    fields = line.partition(";")[0].split()
    try:
        record = _Record(*(float(fields[place - 1]) for place in (1, 2, 4, 5, 8, 9, 12)))
    except (ValueError, IndexError):
        record = None
    if record is None or len(fields) < FIELDS or not math.isfinite(sum(record)):
        raise Skip(f"not a row of {FIELDS} numbers")
    return record


def _arrival(record: _Record, processors: int) -> Arrival:
    size = record.requested if record.requested > 0 else record.allocated
    if size <= 0:
        raise Skip("no number of processors")
    if record.ran_for <= 0:
        raise Skip("no run time")
    if record.time_limit <= 0:
        raise Skip("no requested time")
    if record.submitted < 0:
        raise Skip("no submit time")
    if max(record.allocated, record.requested) > processors:
        raise Skip("more processors than the machine has")
    asked = Changes(cpu=math.ceil(size) * WHOLE, time_limit=record.time_limit)
    user = f"user{record.user:.0f}" if record.user >= 0 else "unknown"
    script = Script(min(record.ran_for, record.time_limit))
    return Arrival(record.submitted, f"job{record.number:.0f}", user, asked, script)
