"""What a pass must honour, checked against the policy and the jobs alone."""

import math

from dibs.core.accounting.ledger import Tally
from dibs.core.policy.limits import limits_of
from dibs.core.scheduling.budgets import spent_budget
from dibs.core.scheduling.quotas import shortages
from dibs.core.scheduling.reach import could_ever_start
from tests.core.invariants import charge_of, slots_used_on


def quotas_over(state, user):
    """Each quota of the user, with the live jobs that count toward it."""
    live, person = [job for job in state.jobs() if job.live], state.person(user)
    own = {resource: figure.value for resource, figure in limits_of(state.policy, person).quota.items()}
    yield own, [job for job in live if job.user == user]
    for group in person.groups:
        yield state.policy.groups[group].quota, [job for job in live if group in state.person(job.user).groups]


def check_start(state, job, *, thawed):
    """Also for a node that has shrunk or a quota that was tightened: a start must fit what is allowed now."""
    attempt = job.live
    host = state.nodes[attempt.node]
    assert host.reachable
    assert thawed or attempt.node not in state.drains, f"job {job.id} started on a drained node"
    assert host.free.cpu >= 0, f"{attempt.node} is over capacity"
    if not thawed:
        assert all(host.free.gpus[device] >= 0 for device in attempt.amount.device_indexes)
        assert host.spec.could_ever_hold(job.terms.request), f"job {job.id} may not run on {attempt.node}"
        _check_control_and_caps(state, job, host)
    drawn_on = ["cpu"] if thawed else ["cpu", "memory", "jobs", *(["gpu"] if job.terms.request.gpu else [])]
    for quota, jobs in quotas_over(state, job.user):
        used = Tally(*charge_of(jobs))
        for resource in drawn_on:
            assert used.of(resource) <= quota.get(resource, math.inf), f"job {job.id} went over a quota on {resource}"


def _check_control_and_caps(state, job, host):
    attempt, request = job.live, job.terms.request
    assert host.spec.closed is None
    assert host.spec.lacks.isdisjoint(request.place.needs)
    assert host.free.memory >= 0
    assert host.spec.most_jobs is None or len(host.tenants) <= host.spec.most_jobs
    assert not request.slots or slots_used_on(state, attempt.node) <= host.spec.slots, f"{attempt.node} is overloaded"
    assert host.spec.controls if request.place.housekeeping else attempt.pool in host.spec.pools
    if state.controllers:
        controller = state.controllers[attempt.controller]
        assert controller is host or not host.spec.controls
        assert controller.takes_new_work
        assert attempt.cost == state.policy.control.cost
        assert not attempt.cost or slots_used_on(state, attempt.controller) <= controller.spec.slots, "overloaded"
    if pool := state.policy.pools.get(attempt.pool):
        through = [
            other.terms.request.slots for other in state.jobs() if other.live and other.live.pool == attempt.pool
        ]
        assert pool.max_jobs is None or len(through) <= pool.max_jobs, "over a cap"
        assert pool.max_slots is None or not request.slots or sum(through) <= pool.max_slots, "over a cap"


def check_holders_may_start(state):
    stopping = any(job.is_vacating for job in state.jobs())
    for job in state.queue.holders.values():
        assert not spent_budget(state, job), f"job {job.id} holds room without a budget"
        assert not shortages(state, job) or (job.promised and stopping), f"job {job.id} holds room without quota"


def can_never_run(state, job):
    need = (
        Tally(job.terms.request.cpu)
        if job.live
        else Tally(*(each * job.terms.nodes for each in (*job.terms.request[:3], 1)))
    )
    too_large = any(need.of(name) > most for quota, _ in quotas_over(state, job.user) for name, most in quota.items())
    return too_large or not (job.live or could_ever_start(state, job.terms))


def check_nobody_waits_behind(state, stranded):
    """When nothing more will happen. Only a frozen job keeps anything that another could be waiting for."""
    if not any(job.live for job in stranded):
        assert {job for job in state.jobs() if job.queued} == set(stranded), "a job that cannot run blocks another"
