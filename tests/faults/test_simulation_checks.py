"""Each check of the simulation fires when a bug of its kind is planted in the server."""

import pytest

from dibs.core.events import AttemptExited
from dibs.core.reasons import Refusal
from dibs.core.state.model import State
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from tests.faults.simulation.trial import complaint, play
from tests.faults.simulation.world import EXCEEDED, INTERRUPTED, LOST, TWICE, UNSETTLED

SEEDS_TRIED = 300


def a_failed_commit_is_answered_as_saved(plant):
    async def change(writer, operation, real=Writer.change):
        results = []
        try:
            return await real(writer, lambda batch: results.append(operation(batch)) or results[0])
        except Refusal:
            if results:
                return results[0]
            raise

    plant(Writer, "change", change)


def a_restart_takes_running_jobs_for_never_started(plant):
    def repeat_orders_to(writer, controller, real=Writer.repeat_orders_to):
        attempts = real(writer, controller)
        for attempt in attempts:
            writer._on_report(controller, AttemptExited(*attempt, None, withdrawn=True))
        return attempts

    plant(Writer, "repeat_orders_to", repeat_orders_to)


def idempotency_keys_are_forgotten(plant):
    def submit(batch, event, origin, real=Batch.submit):
        real(batch, event, origin._replace(idempotency_key=None))

    plant(Batch, "submit", submit)


def a_restart_forgets_what_is_in_use(plant):
    def load(writer, real=Writer._load):
        real(writer)
        for node in writer.state.nodes.values():
            node.free = node.spec.available

    plant(Writer, "_load", load)
    plant(State, "set_nodes", lambda state, specs, real=State.set_nodes: real(state, new_among(state, specs)))


def new_among(state, specs):
    """Seeing a node again would count it afresh, and so hide the bug."""
    return [spec for spec in specs if spec.name not in state.nodes or not state.nodes[spec.name].spec.cpu]


def a_restart_forgets_the_quotas(plant):
    def load(writer, real=Writer._load):
        real(writer)
        writer.state.policy, writer.state.accounts = type(writer.state.policy)(), {}

    plant(Writer, "_load", load)


def a_restart_forgets_the_leases(plant):
    def load(writer, real=Writer._load):
        real(writer)
        for job in writer.state.jobs():
            if job.replica:
                job.replica.leases = {}

    plant(Writer, "_load", load)


def a_restart_repeats_no_orders(plant):
    plant(Writer, "repeat_orders_to", lambda writer, controller: [])


BUGS = {
    a_failed_commit_is_answered_as_saved: (LOST, "job"),
    a_restart_takes_running_jobs_for_never_started: (TWICE, " starts beside "),
    idempotency_keys_are_forgotten: (TWICE, " ran as "),
    a_restart_forgets_what_is_in_use: (EXCEEDED, "millicores"),
    a_restart_forgets_the_quotas: (EXCEEDED, ", over "),
    a_restart_forgets_the_leases: (INTERRUPTED, "under a lease"),
    a_restart_repeats_no_orders: (UNSETTLED, "the nodes have"),
}


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_bug_is_caught_by_its_check(bug, monkeypatch):
    check, words = BUGS[bug]
    bug(monkeypatch.setattr)

    for seed in range(SEEDS_TRIED):
        world = play(seed)
        if world.failure and world.failure[0] == check and words in world.failure[1]:
            break
    else:
        pytest.fail(f"No seed broke '{check}'.")

    assert complaint(seed, world).endswith(f"Replay it: python -m tests.faults.simulation {seed}")
    monkeypatch.undo()
    assert not play(seed).failure
