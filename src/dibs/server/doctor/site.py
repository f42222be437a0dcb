"""Checks of what the scheduler knows: nodes, jobs and the policy."""

import shlex
from collections.abc import Collection, Iterator

from dibs.core.explaining.contact import node_lost, out_of_contact
from dibs.core.jobs.model import Job, JobState
from dibs.core.nodes.model import Node
from dibs.core.policy.model import Policy
from dibs.core.reasons import Reason
from dibs.core.resources import BackendName
from dibs.core.scheduling.quotas import quota_reason, shortages
from dibs.core.scheduling.reach import could_ever_start
from dibs.core.scheduling.refusals import why_never
from dibs.core.state.model import State
from dibs.core.text.units import format_count
from dibs.server.auth.access import Site
from dibs.server.doctor.findings import Finding, ok, problem, the_first_of, warning
from dibs.server.nodes.reading import state_of
from dibs.server.policy import notices


def about_nodes(state: State) -> Iterator[Finding]:
    nodes = state.nodes.values()
    if ready := sum(state_of(node) == "ready" for node in nodes):
        yield ok("nodes", f"{ready} of {format_count(len(nodes), 'node')} {'is' if ready == 1 else 'are'} ready.")
    if not (state.policy.sources or any(node.spec.executes and node.spec.cpu and node.spec.memory for node in nodes)):
        fix = "`dibs nodes` shows how each figure was reached. Add a node, or lower the policy's reserve."
        yield problem("nodes", "No node offers CPU and memory to jobs.", fix)
    yield from the_first_of([node for node in nodes if not node.reachable], _lost)
    yield from the_first_of([node for node in nodes if node.reachable and state_of(node) != "ready"], _shut)


def _lost(node: Node) -> Finding:
    name, backend = node.spec.name, node.spec.backend
    if backend is BackendName.LOCAL:
        fix = f"Start its server. If that will never come back: dibs node forget {shlex.quote(name)}"
    else:
        fix = f"Bring it back in {backend.title()}, or remove it there."
    return problem("nodes", node_lost(node).message, fix, node=name)


def _shut(node: Node) -> Finding:
    name = node.spec.name
    if node.drain is None:
        message = f"Nothing new can start on {name}. {node.spec.closed}"
        return warning("nodes", message, f"Open it again in {node.spec.backend.title()}.", node=name)
    message = f"{name} is {state_of(node)}, on the word of {node.drain.by}"
    message += f": {node.drain.note}" if node.drain.note else "."
    return warning("nodes", message, shlex.join(["dibs", "node", "resume", name]), node=name)


def about_jobs(state: State) -> Iterator[Finding]:
    def hopeless(pair: tuple[Job, Reason]) -> Finding:
        job, reason = pair
        equals = len(state.queue.line_of(job) or [job]) - 1
        which = f"Job {job.id} ({job.terms.name}, {job.user})" + (f" and {equals} more like it" if equals else "")
        fix = f"Change it with `dibs update {job.id.number}`, or run: dibs cancel {job.id.number}"
        return problem("jobs", f"{which} can never start. {reason.message}", fix, job=str(job.id))

    def unknown(job: Job) -> Finding:
        assert job.live is not None
        message = f"Job {job.id} ({job.terms.name}, {job.user}) is unknown. {out_of_contact(state, job.live).message}"
        return problem("jobs", message, "It is settled once contact is back, or the node is removed.", job=str(job.id))

    yield from the_first_of([(job, why) for job in state.queue.heads() if (why := _never(state, job))], hopeless)
    yield from the_first_of([job for job in state.live_jobs() if job.state is JobState.UNKNOWN], unknown)


def _never(state: State, job: Job) -> Reason | None:
    if not could_ever_start(state, job.terms):
        return why_never(state, job.terms)
    short = shortages(state, job)
    return None if all(each.waiting_helps for each in short) else quota_reason(state, job, short)


def policy_notices_from_memory(state: State, clusters: Collection[BackendName]) -> list[str]:
    policy = state.policy
    return [*notices.about_nodes(state, policy), *notices.about_clusters(policy, clusters)]


def policy_notices_from_machine(site: Site, policy: Policy) -> list[str]:
    """It may block. Beside the empty policy, everything is new and so is warned of."""
    accounts = notices.about_accounts(Policy(), policy) if site.needs_accounts else []
    return accounts + notices.about_sign_in(site, Policy(), policy)
