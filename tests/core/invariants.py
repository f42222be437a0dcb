"""What must be true of any state, worked out from the jobs alone."""

from collections import Counter
from dataclasses import fields
from operator import attrgetter

from dibs.core.jobs.lifecycle import unfinished_state
from dibs.core.jobs.model import FINISHED, Attempt, Job, Wanted
from dibs.core.nodes.control import slots_of
from dibs.core.scheduling.budgets import balances
from dibs.core.scheduling.queue import age_order, shape_of
from dibs.core.services.model import Service
from dibs.core.state.model import gang_of

_every_field = attrgetter(*(field.name for field in fields(Job) if field.name not in ("attempt", "holds", "replica")))
_every_attempt_field = attrgetter(*(field.name for field in fields(Attempt)))

_stored_of_a_replica = attrgetter(
    "service", "check", "cost", "protected", "leaving", "since", "yielding", "passed", "failed_checks", "broken"
)
_stored_of_a_service = attrgetter(
    *(field.name for field in fields(Service) if field.name not in ("replicas", "load", "at_rest", "due"))
)


def tally(amount):
    parts = {"cpu": amount.cpu, "memory": amount.memory, **dict(enumerate(amount.gpus))}
    return Counter({resource: used for resource, used in parts.items() if used})


def used_by(jobs):
    return sum((tally(job.live.charge) for job in jobs), Counter())


def charge_of(jobs):
    totals = [(*job.live.charge.total[:3], 1) for job in jobs]
    return tuple(map(sum, zip((0, 0, 0, 0), *totals, strict=True)))


def limited_groups(state):
    groups = state.policy.groups.items()
    return {name for name, group in groups if group.quota or group.guarantee or group.budget or group.share}


def accounts_of(state, job):
    return {job.user, *(f"group:{name}" for name in limited_groups(state) & set(state.person(job.user).groups))}


def check_capacity(state, largest):
    """`largest` has the most that each node has offered: one that shrinks keeps the work that it had."""
    for name, node in state.nodes.items():
        used = used_by(node.tenants.values())
        assert used <= tally(largest[name].capacity), f"{name} is over capacity: {used}"
        dedicated = any(job.terms.request.place.dedicated for job in node.tenants.values())
        assert not dedicated or len(node.tenants) == 1, f"{name} is dedicated, and shared"


def check_ledger(state):
    live = [job for job in state.jobs() if job.live]
    assert state.ledger.total == charge_of(live)
    assert state.ledger.preemptible == Counter(job.live.node for job in live if job.terms.preempt != "never")
    assert state.ledger.gpu_mix.jobs == sum(job.terms.request.gpu > 0 for job in live)
    for name, node in state.nodes.items():
        here = [job for job in live if job.live.node == name]
        assert set(node.tenants) == {job.id for job in here}
        assert tally(state.ledger.on_node(name)) == used_by(here), f"the ledger is wrong about {name}"
        assert tally(node.spec.available - node.free) == used_by(here)
    for key in {*state.usage, *(f"group:{name}" for name in limited_groups(state))}:
        charged = [job for job in live if key in accounts_of(state, job)]
        assert state.ledger.of_account(key) == charge_of(charged), f"the ledger is wrong about {key}"
        assert set(state.ledger.jobs_in(key)) == set(charged)
    for job in live:
        assert job.live.amount.total[:3] == job.terms.request[:3]
        assert job.live.has_cpu == (job.live.wanted is Wanted.RUN) or job.live.wanted is Wanted.STOP


def slots_used_on(state, name):
    live = [job for job in state.jobs() if job.live]
    own = sum(job.terms.request.slots for job in live if job.live.node == name)
    return own + sum(job.live.cost for job in live if job.live.controller == name)


def check_control(state):
    live = [job for job in state.jobs() if job.live]
    for name, node in state.nodes.items():
        assert set(node.controlled) == {job.id for job in live if job.live.controller == name}
        assert node.spec.slots - node.free.slots == slots_of(state, node).used == slots_used_on(state, name)
        assert ("controlplane" in node.spec.pools) == node.spec.controls == (name in state.controllers)
    for pool in state.policy.all_pools:
        through = [job.terms.request.slots for job in live if job.live.pool == pool]
        assert state.ledger.through_pool(pool) == (len(through), sum(through)), f"the ledger is wrong about {pool}"
    assert state.capacity.cpu == sum(node.spec.cpu for node in state.nodes.values() if node.spec.role != "control")


def check_gangs(state):
    for first in (job for job in state.jobs() if job.terms.nodes > 1 and job.id.task == 0):
        ranks = gang_of(state, first)
        assert len(ranks) == first.terms.nodes, f"gang {first.id.number} has lost a rank"
        assert len({(rank.terms, rank.attempt and rank.attempt.number, rank.failures) for rank in ranks}) == 1
        if live := [rank.live for rank in ranks if rank.live]:
            assert len({rank.attempt.node for rank in ranks}) == len(ranks), "two ranks share a node"
            assert len({(rank.attempt.started, rank.attempt.backend) for rank in ranks}) == 1
            assert len({each.controller for each in live if each.controller != each.node}) <= 1
            assert not first.verdict or all(each.wanted is Wanted.STOP for each in live), "a rank runs on in vain"
        else:
            assert len({rank.state for rank in ranks}) == 1
            assert not first.verdict
        assert not first.holds or len(first.holds) >= len(ranks), f"gang {first.id.number} holds too few nodes"
        assert not any(rank.queued for rank in ranks[1:])


def check_queue(state):
    jobs = [job for job in state.jobs() if job.state not in FINISHED]
    lines = {}
    for job in sorted((job for job in jobs if job.queued and not (job.holds or job.claim)), key=age_order):
        lines.setdefault(shape_of(job), []).append(job)
    assert state.queue.lines == lines
    for user in {job.user for job in jobs}:
        heads = (line[0] for line in lines.values() if line[0].user == user)
        assert state.queue.oldest_of(user) is min(heads, key=age_order, default=None)
    queued = [job for job in jobs if job.queued]
    assert state.queue.tasks_of == Counter(job.id.number for job in queued)
    needs = [(*(amount * job.terms.nodes for amount in job.need[:3]), 1) for job in queued]
    assert state.queue.needed == tuple(map(sum, zip((0, 0, 0, 0), *needs, strict=True)))
    assert set(state.queue.holders) == {job.id for job in jobs if job.holds}
    assert set(state.queue.apart) == {job.id for job in jobs if job.holds or job.claim}
    claims = {(quota, job.id) for job in jobs if job.claim for quota in job.claim.quotas}
    assert {(quota, job_id) for quota, claimants in state.queue.claims.items() for job_id in claimants} == claims
    for name, node in state.nodes.items():
        assert set(node.holders) == {job.id for job in jobs if name in (job.holds or ())}
    for job in jobs:
        submission = state.submissions[job.id.number]
        assert job.state is unfinished_state(state, job)
        busy = (job.live and not job.frozen_on) or job.follows or job.state == "stopping"
        gated = job.paused or submission.unmet or job.not_before is not None
        full = submission.limit is not None and len(submission.admitted) == submission.limit
        assert not (job.queued and (busy or gated)), f"job {job.id} should not be queued"
        assert job.queued or busy or gated or (full and not job.live), f"job {job.id} has been forgotten"
    for submission in state.submissions.values():
        if submission.limit is not None:
            active = {task for task, job in submission.jobs.items() if job.live or job.queued}
            assert submission.admitted == active
            assert len(active) <= submission.limit


def check_services(state):
    """After a pass."""
    replicas = [job for job in state.jobs() if job.replica and job.state not in FINISHED]
    assert {job.replica.service for job in replicas} <= set(state.services)
    for service in state.services.values():
        own = [job for job in replicas if job.replica.service == service.id]
        assert service.replicas == {job.id: job for job in own}
        assert not service.is_over, f"{service.name} has stopped, and is still in memory"
        staying = [job for job in own if not job.replica.leaving and job.state != "unknown"]
        assert len(staying) >= service.wanted, f"{service.name} is short of replicas"
        free_to_go = [job.id for job in staying if not (job.busy or job.replica.protected)]
        assert len(staying) == service.wanted or not free_to_go, f"{service.name} keeps {free_to_go} for no reason"
    for job in replicas:
        if job.replica.leaving:
            assert job.live, f"replica {job.id} is leaving, and waits to start"
            assert job.live.wanted is Wanted.STOP or job.busy or job.replica.protected
    for each in state.submissions.values():
        service = state.services.get(each.service)
        awaited = service and (service.revision.number == each.number or each.came_up is None)
        assert each.jobs or awaited, f"submission {each.number} is still in memory"


def fields_of(job):
    attempt, replica = job.attempt and _every_attempt_field(job.attempt), job.replica
    leases = replica and {name: lease.ttl for name, lease in replica.leases.items()}
    return _every_field(job), attempt, dict(job.holds or {}), replica and _stored_of_a_replica(replica), leases


def facts(state):
    """Everything that a restart must keep, in a form that can be compared."""
    return {
        "jobs": {job.id: fields_of(job) for job in state.jobs()},
        "submissions": {
            number: (each.limit, each.after, each.unmet, +each.counts, set(each.admitted or ()), each.came_up)
            for number, each in state.submissions.items()
        },
        "services": {each.id: (_stored_of_a_service(each), set(each.replicas)) for each in state.services.values()},
        "drains": dict(state.drains),
        "dependents": {job_id: set(waiting) for job_id, waiting in state.dependents.items()},
        "lines": {shape: [job.id for job in line] for shape, line in state.queue.lines.items()},
        "free": {name: tally(node.free) for name, node in state.nodes.items()},
        "usage": dict(state.usage),
        "budgets": {user: [each[1:] for each in balances(state, user)] for user in {job.user for job in state.jobs()}},
    }
