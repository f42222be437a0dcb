"""Jobs that today's policy lets run, and the proposed one would refuse or cut short.

Admission is quick, so this covers the whole period however far the replay came.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Terms
from dibs.core.reasons import Reason, Refusal
from dibs.core.text.units import format_bytes, format_duration
from dibs.documents.policy.preview_views import HarmView
from dibs.simulator.scenario import Arrival, Recorded
from dibs.simulator.simulation import Simulation

_AFTER_A_REFUSAL = Reason("dependency_failed", "It depends on a job that would be refused.")
_NOT_SHOWN = "The rule follows from a group that only a site administrator may see them in."


class Admitted(NamedTuple):
    arrival: Arrival
    recorded: Recorded
    outcome: Terms | Reason


class Harm(NamedTuple):
    to: Admitted
    task: int
    reason: Reason


def admissions_in(simulation: Simulation) -> list[Admitted]:
    """Of all that arrives in the period. Only the replay can say whether an --immediate job found room."""
    refused = {job_id.number: life.refusal for job_id, life in simulation.lives.items() if life.refusal}
    admissions = []
    for arrival in simulation.scenario.arrivals:
        if (recorded := arrival.recorded) is None or recorded.was_running:
            continue
        if any(other.number in refused for other, _ in recorded.after):
            refused[recorded.number] = _AFTER_A_REFUSAL
        try:
            outcome = refused.get(recorded.number) or simulation.terms_for(arrival)
        except Refusal as refusal:
            outcome = refused[recorded.number] = refusal.reason
        admissions.append(Admitted(arrival, recorded, outcome))
    return admissions


def newly_refused(before: list[Admitted], after: list[Admitted]) -> Iterator[Harm]:
    for old, new in zip(before, after, strict=True):
        if isinstance(old.outcome, Terms) and isinstance(new.outcome, Reason):
            yield from (Harm(new, task, new.outcome) for task in new.recorded.scripts)


def newly_stopped(before: list[Admitted], after: list[Admitted]) -> Iterator[Harm]:
    """By a default that has shrunk under a job that relied on it."""
    for old, new in zip(before, after, strict=True):
        if isinstance(old.outcome, Terms) and isinstance(new.outcome, Terms):
            for task, peak in new.recorded.peak_memory.items():
                runs_for = new.recorded.scripts[task][-1].runs_for
                if (reason := _overrun(runs_for, peak, new.outcome)) and not _overrun(runs_for, peak, old.outcome):
                    yield Harm(new, task, reason)


def _overrun(runs_for: float, peak_memory: int, terms: Terms) -> Reason | None:
    if terms.time_limit is not None and runs_for > terms.time_limit:
        ran, limit = format_duration(runs_for), format_duration(terms.time_limit)
        return Reason("time_limit", f"It ran for {ran}, and would get a time limit of {limit}.")
    if peak_memory > (most := terms.memory_limit or terms.request.memory):
        message = f"It used {format_bytes(peak_memory)} of memory, and would get {format_bytes(most)}."
        return Reason("out_of_memory", message)
    return None


def gathered(harms: Iterable[Harm], veiled: Collection[str]) -> list[HarmView]:
    """By user and cause, the most jobs first. The rules that apply to those who are `veiled` are not named."""
    rows: dict[object, HarmView] = {}
    for (arrival, recorded, _), task, reason in harms:
        user, job_id = arrival.user, str(JobId(recorded.real_number, task))
        message = _NOT_SHOWN if user in veiled else reason.message
        first = HarmView(user=user, jobs=0, id=job_id, name=arrival.name, code=reason.code, message=message)
        cause = reason.code, *(reason.details.get(key) for key in ("resource", "setting", "rule", "app", "profile"))
        rows.setdefault((user, *map(str, cause)), first)["jobs"] += 1
    return sorted(rows.values(), key=lambda row: (-row["jobs"], row["user"]))
