"""What is seen of replicas from outside: whether they are in use, and whether they pass their health checks."""

from dibs.core.jobs.model import Wanted
from dibs.core.reasons import Reason
from dibs.core.services.choosing import is_unseen
from dibs.core.services.events import Checked, Observed, SidecarEnded
from dibs.core.services.leases import replica_in
from dibs.core.state.model import State


def observed(state: State, event: Observed) -> None:
    for attempt in event.seen:
        if (found := replica_in(state, attempt)) is None:
            continue
        service, job = found
        replica, computing = job.as_replica, attempt in event.computing
        if is_unseen(job):
            replica.passed = True
            state.touch(job)
            state.review_service_of(job)
        if computing:
            replica.computed_at = state.now
        in_use = computing or attempt in event.visited or job.busy
        if in_use or replica.quiet_since is None:
            replica.quiet_since = state.now
        replica.quiet_for = state.now - replica.quiet_since
        timeout = service.settings.idle_timeout
        if (timeout is not None and replica.quiet_for >= timeout) or (job.live and job.live.node in state.drains):
            state.review_service_of(job)


def checked(state: State, event: Checked) -> None:
    if (found := replica_in(state, event.replica)) is None:
        return
    job = found[1]
    replica, before = job.as_replica, (job.as_replica.health, job.as_replica.needs_a_restart)
    if replica.check is None or job.live is None or job.live.wanted is not Wanted.RUN:
        return
    replica.problem = event.problem
    if event.problem is None:
        if replica.failed_checks or not replica.passed:
            state.touch(job)
        replica.passed, replica.failed_checks = True, 0
    elif (replica.passed or state.now >= job.live.started + replica.check.start_within) and not before[1]:
        replica.failed_checks += 1
        state.touch(job)
    if replica.health != before[0]:
        message = f"Its health check failed: {event.problem}." if event.problem else "Its health check passes."
        state.record(job, str(replica.health), Reason(str(replica.health), message))
    if (replica.health, replica.needs_a_restart) != before:
        state.review_service_of(job)


def sidecar_ended(state: State, event: SidecarEnded) -> None:
    """The whole replica is restarted, once it has no lease."""
    if (found := replica_in(state, event.replica)) is None:
        return
    job = found[1]
    if job.live and job.live.stop_cause is None and not job.as_replica.broken:
        job.as_replica.broken = event.how
        state.record(job, "unhealthy", Reason("unhealthy", event.how))
        state.review_service_of(job)
