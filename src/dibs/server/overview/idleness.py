"""What a job holds and is not using, and why we think so."""

from collections.abc import Iterator
from typing import NamedTuple

from dibs.core.jobs.model import Job, Wanted
from dibs.core.reasons import Reason
from dibs.core.resources import Amount
from dibs.core.state.model import State
from dibs.core.text.units import format_duration
from dibs.server.overview.gauge import Gauge

IDLE_AFTER = 10  # Seconds. A shorter lull is a pause between two pieces of work.


class Idle(NamedTuple):
    amount: Amount
    code: str
    seconds: float = 0  # For which it was seen to be so. It may have been for longer.

    @property
    def reason(self) -> Reason:
        message = _MESSAGES[self.code].format(format_duration(self.seconds))
        return Reason(self.code, message, {} if self.code == "frozen" else {"seconds": self.seconds})


_MESSAGES = {
    "frozen": "It is frozen, and keeps its memory and GPUs.",
    "idle_replica": "It has had no task, visitor or work for {}.",
    "quiet": "It has used next to nothing for at least {}.",
    "quiet_cpu": "It has used next to no CPU for at least {}.",
    "quiet_gpus": "It has not used its GPUs for at least {}.",
}


def idleness(gauge: Gauge, job: Job) -> Idle | None:
    attempt, replica = job.live, job.replica
    if attempt is None or attempt.wanted is Wanted.STOP:
        return None
    if attempt.wanted is Wanted.FREEZE:
        return Idle(attempt.charge, "frozen")
    held = attempt.amount
    if replica and replica.quiet_for >= IDLE_AFTER and not job.busy:
        return Idle(held, "idle_replica", replica.quiet_for)
    if (reading := gauge.reading_of(job)) is None or reading.at < attempt.turn_started:
        return None

    def lull(since: float | None) -> float:
        return reading.at - since if since is not None and reading.at - since >= IDLE_AFTER else 0

    # A replica may be in use, by a lease or a visitor, without computing.
    cpu, gpus = 0 if replica else lull(reading.cpu_quiet_since), lull(reading.gpus_quiet_since)
    if cpu and (gpus or not any(held.gpus)):
        return Idle(held, "quiet", min(cpu, gpus or cpu))
    if cpu:
        return Idle(Amount(held.cpu), "quiet_cpu", cpu)
    return Idle(Amount(gpus=held.gpus), "quiet_gpus", gpus) if gpus else None


def idle_jobs(state: State, gauge: Gauge) -> Iterator[tuple[Job, Idle]]:
    readings = gauge.readings
    for node in state.nodes.values():
        for job_id, job in node.tenants.items():
            could_be = job.replica or job_id in readings or (job.attempt and not job.attempt.has_cpu)
            if could_be and (idle := idleness(gauge, job)):
                yield job, idle
