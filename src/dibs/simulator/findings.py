"""What a replay comes to: overall, for each user, for each size of job, and in refusals."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import TypedDict

from dibs.core.jobs.model import FINISHED
from dibs.core.reasons import Reason
from dibs.core.text.units import HOUR, WHOLE
from dibs.simulator.simulation import Life, Simulation
from dibs.simulator.summary import Summary, Waits, summary_of, utilisation_of, waits_of

_MOST_CPUS = (1, 4, 16, 64, 256, 1024)  # Of each size but the last.
SIZES = ("up to 1", *(f"{low + 1} to {high}" for low, high in pairwise(_MOST_CPUS)), f"over {_MOST_CPUS[-1]}")


class Overall(Summary):
    timed_out: int
    never_started: int
    unfinished: int
    gpu_utilisation: float | None


class OfUser(Waits):
    user: str
    cpu_hours: float
    gpu_hours: float
    cpu_share: float


class OfSize(Waits):
    cpus: str


class Refused(TypedDict):
    cause: str
    jobs: int
    first_job: str
    message: str  # What the first job was told.


class Findings(TypedDict):
    overall: Overall
    users: list[OfUser]
    sizes: list[OfSize]
    refusals: list[Refused]


def findings_of(simulation: Simulation) -> Findings:
    lives = [life for life in simulation.lives.values() if not life.job.follows]
    admitted = [life for life in lives if life.refusal is None]
    ended = [life.job.reason for life in admitted if life.job.state in FINISHED]
    overall: Overall = {
        **summary_of(simulation),
        "timed_out": sum(reason is not None and reason.code == "time_limit" for reason in ended),
        "never_started": sum(life.job.state in FINISHED and life.job.started is None for life in admitted),
        "unfinished": len(admitted) - len(ended),
        "gpu_utilisation": utilisation_of(simulation, "gpu"),
    }
    sizes = _sizes(admitted, simulation.state.now)
    return {"overall": overall, "users": _users(simulation), "sizes": sizes, "refusals": _refusals(lives)}


def _users(simulation: Simulation) -> list[OfUser]:
    """The heaviest first. Their replicas count towards what they used."""
    lives: dict[str, list[Life]] = defaultdict(list)
    cpu: dict[str, float] = defaultdict(float)
    gpu: dict[str, float] = defaultdict(float)
    for life in simulation.lives.values():
        lives[life.job.user].append(life)
    for job, start, end in simulation.spans:
        cpu[job.user] += (end - start) * job.terms.request.cpu / (WHOLE * HOUR)
        gpu[job.user] += (end - start) * job.terms.request.gpu / (WHOLE * HOUR)
    total = sum(cpu.values()) or 1
    return [
        {
            "user": user,
            **waits_of(lives[user], simulation.state.now),
            "cpu_hours": cpu[user],
            "gpu_hours": gpu[user],
            "cpu_share": cpu[user] / total,
        }
        for user in sorted({*lives, *cpu}, key=lambda user: (-cpu[user], user))
    ]


def _sizes(lives: Iterable[Life], now: float) -> list[OfSize]:
    by_size = defaultdict(list)
    for life in lives:
        terms = life.job.terms
        by_size[bisect_left(_MOST_CPUS, terms.request.cpu * terms.nodes / WHOLE)].append(life)
    return [{"cpus": SIZES[size], **waits_of(by_size[size], now)} for size in sorted(by_size)]


def _refusals(lives: Iterable[Life]) -> list[Refused]:
    found: dict[str, Refused] = {}
    for life in lives:
        if reason := life.refusal:
            cause, name = _cause_of(reason), life.job.terms.name
            found.setdefault(cause, Refused(cause=cause, jobs=0, first_job=name, message=reason.message))["jobs"] += 1
    return sorted(found.values(), key=lambda each: -each["jobs"])


def _cause_of(reason: Reason) -> str:
    """Its message names the person and the amount, and this is what is left without them."""
    about, rule = reason.details.get("resource") or reason.details.get("setting"), reason.details.get("rule")
    return reason.code.replace("_", " ") + (f" ({about})" if about else "") + (f", by {rule}" if rule else "")
