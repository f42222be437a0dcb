"""Jobs that today's policy lets run, and the proposed one would refuse or cut short."""

from collections.abc import Collection, Iterable, Iterator

from dibs.core.jobs import NO_TASK, Job, JobId, Terms
from dibs.core.reasons import Reason
from dibs.core.units import format_bytes, format_duration
from dibs.documents.preview_views import HarmView
from dibs.simulator.preview.replaying import Pair
from dibs.simulator.scenario import Recorded
from dibs.simulator.simulation import Simulation

Harms = Iterator[tuple[Job, Reason]]

_AFTER_A_REFUSAL = Reason("dependency_failed", "It depends on a job that would be refused.")
_NOT_SHOWN = "The rule follows from a group that only a site administrator may see them in."


def refusals_in(simulation: Simulation) -> Harms:
    for life in simulation.lives.values():
        if life.refusal and not simulation.recorded[life.job.id.number].was_running:
            yield life.job, _AFTER_A_REFUSAL if life.refusal.code == _AFTER_A_REFUSAL.code else life.refusal


def newly_refused(pair: Pair) -> Harms:
    anyway = {job.id.number for job, _ in refusals_in(pair.before)}
    return ((job, reason) for job, reason in refusals_in(pair.after) if job.id.number not in anyway)


def newly_stopped(pair: Pair) -> Harms:
    """By a default that has shrunk under a job that relied on it."""
    for job_id, life in pair.after.lives.items():
        old = pair.before.lives.get(job_id)
        if old and not (old.refusal or life.refusal or life.job.follows):
            recorded = pair.after.recorded[job_id.number]
            task = job_id.task if job_id.task in recorded.scripts else NO_TASK
            if (reason := _overrun(recorded, task, life.job.terms)) and not _overrun(recorded, task, old.job.terms):
                yield life.job, reason


def _overrun(recorded: Recorded, task: int, terms: Terms) -> Reason | None:
    script, peak = recorded.scripts[task][-1], recorded.peak_memory.get(task)
    if peak is None:
        return None
    if terms.time_limit is not None and script.runs_for > terms.time_limit:
        ran, limit = format_duration(script.runs_for), format_duration(terms.time_limit)
        return Reason("time_limit", f"It ran for {ran}, and would get a time limit of {limit}.")
    if peak > (most := terms.memory_limit or terms.request.memory):
        return Reason("out_of_memory", f"It used {format_bytes(peak)} of memory, and would get {format_bytes(most)}.")
    return None


def gathered(harms: Iterable[tuple[Job, Reason]], simulation: Simulation, veiled: Collection[str]) -> list[HarmView]:
    """By user and cause, the most jobs first. The rules that apply to those who are `veiled` are not named."""
    rows: dict[object, HarmView] = {}
    for job, reason in harms:
        real_id = JobId(simulation.recorded[job.id.number].real_number, job.id.task)
        message = _NOT_SHOWN if job.user in veiled else reason.message
        first = HarmView(user=job.user, jobs=0, id=str(real_id), name=job.terms.name, code=reason.code, message=message)
        cause = reason.code, *(reason.details.get(key) for key in ("resource", "setting", "rule", "app", "profile"))
        rows.setdefault((job.user, *map(str, cause)), first)["jobs"] += 1
    return sorted(rows.values(), key=lambda row: (-row["jobs"], row["user"]))
