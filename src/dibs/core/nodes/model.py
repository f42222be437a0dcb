"""A node as the state has it: what is on it, what is free, and whether it takes new work."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, JobState
from dibs.core.nodes.spec import NodeSpec
from dibs.core.resources import Amount, Request


class Drain(NamedTuple):
    by: str
    since: float
    deadline: float | None = None
    note: str | None = None


@dataclass(slots=True, eq=False)
class Node:
    spec: NodeSpec
    reachable: bool = True
    free: Amount = field(default_factory=Amount)  # What is available, less the ledger's tally. It can be negative.
    tenants: dict[JobId, Job] = field(default_factory=dict)
    holders: dict[JobId, Job] = field(default_factory=dict)
    controlled: dict[JobId, Job] = field(default_factory=dict)  # Wherever they run, here included.
    drain: Drain | None = None
    why_lost: str | None = None
    position: int = 0  # In the order that the nodes came. It decides between equals.

    @property
    def takes_new_work(self) -> bool:
        return self.reachable and self.drain is None and self.spec.closed is None

    def is_open_to(self, job: Job) -> bool:
        """A frozen job may carry on during a drain, so as to end."""
        if job.attempt and job.live:
            return self.reachable and job.state is not JobState.UNKNOWN
        return self.takes_new_work


@dataclass(slots=True)
class AbleNodes:
    """What is known of which nodes could ever hold what."""

    by_request: dict[tuple[Request, int], frozenset[str]] = field(default_factory=dict)  # With its ranks.
    alike: list[tuple[NodeSpec, frozenset[str]]] | None = None
    unions: dict[tuple[frozenset[str], ...], frozenset[str]] = field(default_factory=dict)
