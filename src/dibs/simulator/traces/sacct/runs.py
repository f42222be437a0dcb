"""One row of sacct as one run of a job."""

import re
from collections.abc import Collection
from typing import NamedTuple

from dibs.core.text.units import MINUTE, MOST_BYTES, MOST_CPUS, MOST_GPUS
from dibs.documents.fields import tidy_name
from dibs.simulator.traces.machine import Size
from dibs.simulator.traces.sacct import values
from dibs.simulator.traces.sacct.table import Row
from dibs.simulator.traces.sacct.values import CUT
from dibs.simulator.traces.skips import Skip

STEP = "a step, whose job has a row of its own"
STEP_ID = re.compile(r"[0-9]+(?:[_+][0-9]+)?\.(?:[a-z]+|[0-9+]+)\+?", re.IGNORECASE)

_NO_TIME = ("unknown", "none", "n/a", "")
_NO_LIMIT = ("unlimited", "partition_limit", "infinite", "invalid")


class Run(NamedTuple):
    id: str
    name: str
    user: str
    submitted: float
    arrives: float  # Later than `submitted` if a hold, a dependency or --begin kept it out of the queue.
    started: float | None
    ran_for: float
    time_limit: float | None
    size: Size
    hosts: tuple[str, ...]
    is_running: bool


def missing_among(heads: Collection[str]) -> list[str]:
    """The columns that a replay cannot do without."""
    needs = {
        "Submit": {"submit", "eligible"},
        "Elapsed (or Start and End)": {"elapsed", "elapsedraw", *(["end"] if "start" in heads else [])},
        "AllocTRES (or AllocCPUS)": {"alloctres", "alloccpus", "ncpus", "reqtres", "reqcpus"},
    }
    return [name for name, any_of in needs.items() if any_of.isdisjoint(heads)]


def run_in(row: Row) -> Run:
    job_id, state = _first(row, "jobid", "jobidraw"), row.get("state", "").upper()
    if _is_step(row, job_id):
        raise Skip(STEP)
    if _never_started(row, state):
        raise Skip("never started, so no run time")
    times = [time for head in ("submit", "eligible") if (time := values.moment(row.get(head, ""))) is not None]
    if not times:
        raise Skip("a Submit time that is not written like 2026-03-29T14:09:03")
    started = values.moment(row.get("start", ""))
    arrives = max(times) if started is None else max(times[0], min(times[-1], started))
    hosts = values.hosts(row.get("nodelist", ""))
    return Run(
        job_id,
        " ".join(filter(None, (job_id, row.get("jobname")))) or "job",
        tidy_name(_first(row, "user", "uid", "account")) or "user",
        times[0],
        arrives,
        started,
        _ran_for(row, started),
        _time_limit(row),
        _size(row, len(hosts)),
        hosts,
        state.startswith(("RUNNING", "SUSPENDED")),
    )


def _first(row: Row, *heads: str) -> str:
    return next((row[head] for head in heads if row.get(head)), "")


def _is_step(row: Row, job_id: str) -> bool:
    """An id may be cut off before its dot. Then only the cells that a step leaves empty can tell."""
    if job_id and not job_id.endswith(CUT):
        return STEP_ID.fullmatch(job_id) is not None
    of_a_job = [row[head] for head in ("user", "partition", "timelimit") if head in row]
    return "." in job_id or (not any(of_a_job) if of_a_job else row.get("jobname") in ("batch", "extern"))


def _never_started(row: Row, state: str) -> bool:
    """Older versions give a job that was cancelled in the queue a Start, which equals its End."""
    if state.startswith("PENDING") or row.get("nodelist", "").lower().startswith("none assi"):
        return True
    took_time = re.search("[1-9]", _first(row, "elapsed", "elapsedraw")) or row.get("start") != row.get("end")
    if row.get("start", "0").lower() in _NO_TIME:
        return True
    return not took_time and state.startswith(("CANCELLED", "DEADLINE", "REVOKED"))


def _ran_for(row: Row, started: float | None) -> float:
    """Elapsed comes first: it leaves out time spent suspended, and no change of the clocks can touch it."""
    elapsed, ended = row.get("elapsed", ""), values.moment(row.get("end", ""))
    by_clock = None
    if started is not None and ended is not None and ended >= started:
        by_clock = max(0, ended - started - (values.duration(row.get("suspended", "")) or 0))
    exact = None if elapsed.endswith(CUT) else values.duration(elapsed)
    for seconds in (values.whole(row.get("elapsedraw", "")), exact, by_clock, values.duration(elapsed)):
        if seconds is not None:
            return seconds
    raise Skip("no run time that can be read")


def _time_limit(row: Row) -> float | None:
    written = [text for head in ("timelimitraw", "timelimit") if (text := row.get(head, "").lower())]
    for text in written:
        if any(word.startswith(text.removesuffix(CUT)) for word in _NO_LIMIT):
            return None
        if (minutes := values.whole(text)) is not None:
            return minutes * MINUTE or None
        if (seconds := values.duration(text)) is not None:
            return seconds or None
    if written:
        raise Skip("a Timelimit that is not written like 1-12:00:00")
    return None


def _size(row: Row, hosts: int) -> Size:
    """What it was given, which is what others could not have, comes before what it asked for."""
    given, asked = values.tres(row.get("alloctres", "")), values.tres(row.get("reqtres", ""))

    def first_count(*texts: str | None) -> int:
        return next((number for text in texts if text and (number := values.count(text))), 0)

    cpus = first_count(given.get("cpu"), row.get("alloccpus"), row.get("ncpus"), asked.get("cpu"), row.get("reqcpus"))
    if not 0 < cpus <= MOST_CPUS:
        raise Skip("no number of CPUs that can be read")
    nodes = first_count(given.get("node"), row.get("nnodes"), row.get("allocnodes"))
    nodes = min(cpus, nodes or hosts or first_count(asked.get("node"), row.get("reqnodes")) or 1)
    texts = given.get("mem"), asked.get("mem"), row.get("reqmem")
    memory = next((size for text in texts if text and (size := values.memory(text, cpus, nodes))), None)
    gpus = values.gpus_in_tres(given) or values.gpus_in_tres(asked)
    gpus = gpus or values.gpus_in_gres(row.get("reqgres", "")) * nodes or values.gpus_in_gres(row.get("allocgres", ""))
    if gpus > nodes * MOST_GPUS or (memory or 0) > nodes * MOST_BYTES:
        raise Skip("more memory or GPUs than a node can have")
    return Size(cpus, memory, gpus, nodes)
