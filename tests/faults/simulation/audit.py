"""Holding the rows against the server's memory, and at the end against the world's own record."""

import asyncio

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import JobState, Wanted
from dibs.core.state.rebuilding import People, rebuild
from dibs.store.tables import services
from tests.core.invariants import facts
from tests.faults.simulation.world import LOST, TWICE, UNSETTLED

LOOKS, LOOK_EVERY = 30, 7.3  # Long enough for a lost node to be back, and out of step with whatever keeps restarting.


def check_memory_is_stored(world, writer):
    store, state = writer.store, writer.state
    specs, people = [node.spec for node in state.nodes.values()], People(store.usage(), {}, {})
    running = services.listed(store, over_too=False)
    stored = facts(rebuild(state.policy, state.now, specs, store.unfinished(), people, running, store.drains()))
    for part, in_memory in facts(state).items():
        world.expect(in_memory == stored[part], UNSETTLED, f"{part} in memory:\n{in_memory}\nstored:\n{stored[part]}")


async def check_orders_are_carried_out(world, machines, store):
    """Before anybody asks for anything more, which could make up for an order or a report that was lost."""
    for _ in range(LOOKS):
        live = (job for each in store.unfinished() for job in each.jobs.values() if job.live)
        stored = {(job.id, job.live.number): job.live.wanted for job in live}
        # One that is frozen before it was launched is launched by the order to thaw.
        stored = {
            each: wanted for each, wanted in stored.items() if wanted is not Wanted.FREEZE or each in machines.records
        }
        if stored == (real := {attempt: process.wanted for attempt, process in machines.alive.items()}):
            return
        await asyncio.sleep(LOOK_EVERY)
    world.fail(UNSETTLED, f"The rows want {stored}, and the nodes have {real}.")


def unsettled(machines, server):
    """What is still going on."""
    if not (server.is_serving and server.writer.is_ready):
        return ["The server is not ready."]
    return [
        *(f"{each} is running." for each in machines.alive),
        *(f"Job {job.id} is {job.state}: {job.reason}" for job in server.writer.state.jobs()),
        *(f"Service {each.name} is not over." for each in server.writer.state.services.values()),
        *(f"The object of {each.id} stands." for each in machines.records.values() if each.node != "head"),
    ]


def check_outcomes(world, ledger, machines, store):
    expect = world.expect
    expect(not store.unfinished_by_state(), UNSETTLED, "The rows have unfinished jobs.")
    stored_text = (policy := store.policy()) and policy.text
    expect(stored_text == ledger.accepted_text, LOST, f"The policy is {stored_text}, not {ledger.accepted_text}.")
    for wish in ledger.wishes.values():
        if not wish.tasks:
            expect(not wish.number or services.with_id(store, wish.number), LOST, f"Service {wish.name} is gone.")
            continue
        expect(wish.launched_as in (None, wish.number), TWICE, f"{wish.name} ran as {wish.launched_as} too.")
        if wish.number is None:
            continue
        jobs = store.finished_jobs(JobId(wish.number))
        found = [(job.terms.name, job.id.task) for job in jobs]
        expect(found == [(wish.name, task) for task in wish.tasks], LOST, f"Of {wish.name}, the rows have {found}.")
        for job in jobs:
            world.counts[f"job {job.state}"] += 1
            ranks = [machines.history[each.id] for each in (jobs if wish.is_gang else [job])]
            expect(_is_fair(wish, job, ranks), LOST, f"Job {job.id} is {job.state}, which is not what happened to it.")


def _is_fair(wish, job, ranks):
    """Whether its state is what its last processes came to, or what somebody asked for."""
    if job.state is JobState.CANCELLED:
        return wish.may_be_cancelled
    if (job.id in wish.must_be_cancelled and not wish.may_be_retried) or not all(ranks):
        return False
    if any(processes[-1].id.attempt != job.attempt.number for processes in ranks):
        return False
    return (job.state is JobState.SUCCEEDED) == all(processes[-1].has_succeeded for processes in ranks)
