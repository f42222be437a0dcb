"""What back ends report of nodes and attempts. A late or repeated report is harmless."""

from dibs.core.events import AttemptExited, AttemptNoted, NodeGone, NodeLost, NodeSeen, Report
from dibs.core.jobs import lifecycle
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Job, JobState
from dibs.core.jobs.settling import settle
from dibs.core.jobs.waiting import drop_hold
from dibs.core.nodes.control import can_be_adopted
from dibs.core.nodes.model import Node
from dibs.core.state.model import State

_SAY_MORE = ("yielding", "retiring")  # Than a note from the engine would.


def take_report(state: State, report: Report) -> None:
    match report:
        case AttemptExited() if job := state.job_during(AttemptId(report.job, report.attempt)):
            settle(state, job, report)
        case AttemptNoted() if job := state.job_during(AttemptId(report.job, report.attempt)):
            _noted(state, job, report)
        case NodeSeen():
            _seen(state, report)
        case NodeLost() if node := state.nodes.get(report.name):
            _set_reachable(state, node, reachable=False, why=report.why)
        case NodeGone():
            _gone(state, report.name)


def _noted(state: State, job: Job, report: AttemptNoted) -> None:
    old, new = job.reason, report.reason
    if job.state is not JobState.RUNNING or old is None or old.code in _SAY_MORE:
        return
    if old.code != new.code or (new.code != "running" and old.message != new.message):
        state.record(job, "noted", new, job.state)


def _seen(state: State, report: NodeSeen) -> None:
    known = state.nodes.get(report.node.name)
    if known and known.spec.closed != report.node.closed:
        state.unexplained.update((job.id, job) for job in state.queue.heads())
    state.leaving.pop(report.node.name, None)
    _set_reachable(state, state.set_node(report.node), reachable=True)


def _set_reachable(state: State, node: Node, *, reachable: bool, why: str | None = None) -> None:
    """Those that another controller could adopt are left to the pass, since this one may be back by then."""
    node.reachable, node.why_lost = reachable, why
    state.wake(node)
    for job in sorted((node.tenants | node.controlled).values(), key=lambda job: job.id):
        if reachable or job.id in node.tenants or not (node.spec.controls and can_be_adopted(job)):
            lifecycle.follow_contact(state, job, node.spec.name)


def _gone(state: State, name: str) -> None:
    _forget_drain(state, name)
    if node := state.nodes.get(name):
        node.drain, state.leaving[name] = None, node
        _set_reachable(state, node, reachable=False, why="It has left its cluster.")
        for job in sorted(node.holders.values(), key=lambda job: job.id):
            drop_hold(state, job, node)
        let_gone_nodes_go(state)


def _forget_drain(state: State, name: str) -> None:
    if state.drains.pop(name, None):
        state.unsaved.drains.add(name)


def let_gone_nodes_go(state: State) -> None:
    for node in [node for node in state.leaving.values() if not (node.tenants or node.controlled)]:
        _forget_drain(state, node.spec.name)
        state.remove_node(node)
