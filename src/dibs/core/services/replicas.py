"""What a job has beside the usual when it is a replica of a service."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from dibs.core.reasons import Reason


class Lease(NamedTuple):
    ttl: float
    expires: float  # Infinite while its holder is connected. It is not stored: a new server allows a fresh `ttl`.


class Leave(NamedTuple):
    """The replica is being retired: it is refused new leases, and stopped once it has none."""

    reason: Reason
    for_the_count: bool = False  # So raising the count again takes it back.


class Check(NamedTuple):
    """How the results of a health check are judged."""

    failures: int = 3  # In a row, before the replica is restarted.
    start_within: float = 300  # Until it first passes or this is over, failures do not count.


class Health(StrEnum):
    STARTING = "starting"
    HEALTHY = "healthy"
    UNHEALTHY = "unhealthy"


@dataclass(slots=True)
class Replica:
    service: int
    check: Check | None = None
    cost: int = 0  # Of removing it. The lowest go first.
    protected: bool = False
    leaving: Leave | None = None

    # The rest is about its present attempt.
    leases: dict[str, Lease] = field(default_factory=dict)
    since: float | None = None  # When it last became busy or idle.
    yielding: Reason | None = None  # It gives way to another job once it has no lease.
    passed: bool = False
    failed_checks: int = 0
    problem: str | None = None  # What the latest check found.
    broken: str | None = None  # How one of its side-cars ended.

    # These come from watching it, and are not stored.
    computed_at: float | None = None
    quiet_since: float | None = None
    quiet_for: float = 0  # As last seen, so that time in which nobody looked is never taken for idleness.

    @property
    def health(self) -> Health | None:
        if self.broken:
            return Health.UNHEALTHY
        if self.check is None:
            return None
        return Health.UNHEALTHY if self.failed_checks else Health.HEALTHY if self.passed else Health.STARTING

    @property
    def needs_a_restart(self) -> bool:
        return bool(self.broken) or (self.check is not None and self.failed_checks >= self.check.failures)

    def extend_leases(self, now: float) -> None:
        """After a time in which their holders could not renew them."""
        self.leases = {name: Lease(ttl, max(expires, now + ttl)) for name, (ttl, expires) in self.leases.items()}

    def afresh(self) -> "Replica":
        """For its next attempt."""
        return Replica(self.service, self.check, self.cost, self.protected, self.leaving)

    def copy(self) -> "Replica":
        return replace(self, leases=dict(self.leases))
