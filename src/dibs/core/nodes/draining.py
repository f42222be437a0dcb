"""Emptying a node: nothing new starts there, replicas move when they are idle, and the rest by the deadline."""

from dibs.core.jobs import lifecycle
from dibs.core.jobs.model import Job, StopCause, Wanted
from dibs.core.nodes.model import Drain, Node
from dibs.core.reasons import Reason, Refusal, suggestion_among
from dibs.core.services.events import DrainNode, ResumeNode
from dibs.core.services.model import Service
from dibs.core.state.model import State, gang_of
from dibs.core.text.units import MINUTE

QUIET_ENOUGH = 5 * MINUTE  # People hold no leases, so an interactive replica moves only after this long unused.


def node_named(state: State, name: str) -> Node:
    if name not in state.nodes:
        hint = suggestion_among(name, list(state.nodes), "nodes")
        raise Refusal("unknown_node", f"There is no node called {name}. {hint}")
    return state.nodes[name]


def drain(state: State, event: DrainNode) -> None:
    node = node_named(state, event.node)
    deadline = None if event.deadline is None else state.now + event.deadline
    since, note = (node.drain.since, event.note or node.drain.note) if node.drain else (state.now, event.note)
    _set(state, node, Drain(event.by, since, deadline, note))


def resume(state: State, event: ResumeNode) -> None:
    _set(state, node_named(state, event.node), None)


def _set(state: State, node: Node, drain: Drain | None) -> None:
    state.set_drain(node, drain)
    state.wake_all()
    state.unexplained.update((job.id, job) for job in state.queue.heads())
    for job in node.tenants.values():
        state.review_service_of(job)


def meet_deadlines(state: State) -> None:
    for name, drain in state.drains.items():
        if drain.deadline is None or name not in state.nodes:
            continue
        if state.now < drain.deadline:
            state.next_review = min(state.next_review, drain.deadline)
            continue
        reason = Reason("drained", f"{drain.by} drained {name}, and the deadline has come.", {"node": name})
        for job in sorted(state.nodes[name].tenants.values(), key=lambda job: job.id):
            if job.live and job.live.wanted is not Wanted.STOP:
                for each in gang_of(state, job) or [job]:
                    if each.live and each.live.wanted is not Wanted.STOP:
                        lifecycle.stop(state, each, StopCause.REQUEUE, reason)


def is_in_use(service: Service, job: Job) -> bool:
    return service.revision.listen is not None and job.as_replica.quiet_for < QUIET_ENOUGH


def must_move(state: State, service: Service, job: Job) -> Reason | None:
    drain = state.drains.get(job.live.node) if job.live else None
    if drain is None or job.live is None or is_in_use(service, job):
        return None
    return Reason("drained", f"{drain.by} is draining {job.live.node}.", {"node": job.live.node})


def awaited(state: State, job: Job) -> Reason:
    """What the drain is waiting for, of one job on the node."""
    service = state.service_of(job)
    if job.live and job.live.wanted is Wanted.STOP:
        return Reason("stopping", "It is stopping.")
    if service is None:
        if job.paused:
            return Reason("suspended", "It is suspended, and stays until it is resumed and ends, or is cancelled.")
        ends = {"ends_by": job.deadline}
        return Reason("running", f"It runs on to its end{'' if job.deadline else ', and has no time limit'}.", ends)
    if job.as_replica.protected:
        return Reason("protected", "It is protected.")
    if job.busy:
        return Reason("busy", "It is busy, and moves when its task ends.", {"since": job.as_replica.since})
    return Reason("in_use", "It is interactive, and moves once it has been unused for 5m.")
