"""Draining, resuming and forgetting a node."""

from dibs.core.events import AttemptExited, NodeGone
from dibs.core.nodes.draining import node_named
from dibs.core.reasons import Reason, Refusal, listing
from dibs.core.resources import BackendName
from dibs.core.services.events import DrainNode, ResumeNode
from dibs.server.auth.access import Caller
from dibs.server.nodes.reading import NodeView, node_view
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer


async def change_drain(writer: Writer, caller: Caller, event: DrainNode | ResumeNode) -> NodeView:
    def operation(batch: Batch) -> None:
        node = node_named(batch.state, event.node)
        pools = batch.state.policy.all_pools
        if not (caller.is_admin or any(caller.user in pools[name].admins for name in node.spec.pools)):
            who = f"an administrator of the site or of pool {listing(node.spec.pools, word='or')}"
            raise Refusal("forbidden", f"Only {who} may drain or resume {event.node}, and {caller.user} is not one.")
        if isinstance(event, DrainNode):
            batch.send(event)
            batch.audit(caller, "node.drain", event.node, deadline=event.deadline)
        elif node.drain:
            batch.send(event)
            batch.audit(caller, "node.resume", event.node)

    await writer.change(operation)
    return node_view(writer, writer.state.nodes[event.node])


async def forget(writer: Writer, caller: Caller, name: str) -> None:
    caller.must_be_admin("forget a node")

    def operation(batch: Batch) -> None:
        node = node_named(batch.state, name)
        if node.reachable:
            raise Refusal("wrong_state", f"{name} is answering. Drain it, and stop it, before you forget it.")
        attempts = [(job.id, job.live) for job in node.tenants.values() if job.live]
        if cluster := {node.spec.backend, *(attempt.backend for _, attempt in attempts)} - {BackendName.LOCAL}:
            raise Refusal("wrong_state", f"{name} is a {cluster.pop()} node. Remove it there, and Dibs will follow.")
        trouble = Reason("node_lost", f"{caller.label} gave up on {name}, where it was running.", {"node": name})
        for job_id, attempt in attempts:
            batch.send(AttemptExited(job_id, attempt.number, None, trouble=trouble))
        batch.audit(caller, "node.forget", name)

    await writer.change(operation)
    writer.fleet.hear(name, BackendName.LOCAL, NodeGone(name))
    await writer.next_batch()
