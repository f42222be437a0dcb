"""A quick run of the simulation. `python -m tests.faults.simulation FIRST LAST` makes a longer one."""

import asyncio
import os
import subprocess
import sys
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pytest

from dibs.core.jobs.model import Wanted
from dibs.server.writer.loop import Writer
from tests.faults.simulation.database import ERRORS
from tests.faults.simulation.faults import IN_COMMITS, IN_READS, POINTS, Faults
from tests.faults.simulation.trial import complaint, play

SEEDS, FEWEST_SEEDS = range(400), 70

FAULTS = [
    *(f"crash {point}" for point in (*POINTS, "during recovery")),
    *(f"{error} {point}" for error in ERRORS for point in IN_COMMITS + IN_READS),
    *("order lost", "report late", "report lost", "report repeated"),
    *("node lost", "node never returns", "process killed", "crash while a replica is awaited", "orderly stop"),
    *("clock set back", "clock set forward", "machine asleep"),
    *("reboot", "reboot, clock back", "reboot, clock forward"),
]
DEEDS = [
    *("submit", "cancel", "suspend", "resume", "retry", "update", "policy", "drain", "resume node"),
    *("declare", "scale", "demand", "stop service", "lease", "lease held", "lease refused", "lease ended"),
    *("launch", "freeze", "thaw", "stop", "job succeeded", "job failed", "job cancelled", "asked again"),
]


def test_the_quick_run_meets_every_fault_and_breaks_no_check():
    """Any change to the server moves the dice, so it goes on until it has met the rarest too."""
    counts, awaited = Counter(), {*DEEDS, *(f"fault: {fault}" for fault in FAULTS)}
    for seed in SEEDS:
        world = play(seed)
        assert not world.failure, complaint(seed, world)
        counts += world.counts
        if seed >= FEWEST_SEEDS and awaited <= counts.keys():
            break

    assert awaited - counts.keys() == set()


DISK_ERRORS = {
    "as orders are sent": ["in a read for an order"],
    "as they are repeated after a failed commit": ["in a commit", "in a read for an order"],
    "in a commit that lands, which nobody may be told did not": ["after a commit"],
}


@pytest.mark.parametrize("points", DISK_ERRORS.values(), ids=DISK_ERRORS)
def test_the_writer_recovers_from_a_disk_error(points, monkeypatch):
    async def strike_for(faults, seconds):
        def set_traps():
            if faults.machines.alive and not faults.world.is_calm:
                faults.server.traps, faults.world.is_calm = {point: ["disk error"] for point in points}, True

        faults.server.on_request = set_traps
        await asyncio.sleep(seconds)
        faults.server.traps, faults.world.is_calm = {}, True

    monkeypatch.setattr(Faults, "strike_for", strike_for)

    met = 0
    for seed in SEEDS:
        world = play(seed)
        assert not world.failure, world.story()
        met += all(world.counts[f"fault: disk error {point}"] for point in points)
        if met == 3:
            return
    pytest.fail("Too few seeds met those faults.")


def test_repeated_orders_freeze_and_stop_before_they_launch(monkeypatch):
    mixed = []

    def dispatch(writer, orders, real=Writer._dispatch):
        runs = [order.wanted is Wanted.RUN for order in orders]
        if not writer.is_ready and len(set(runs)) == 2:
            mixed.append(runs)
        real(writer, orders)

    monkeypatch.setattr(Writer, "_dispatch", dispatch)
    for seed in takewhile(lambda _: len(mixed) < 6, SEEDS):
        play(seed)

    assert len(mixed) >= 6
    assert mixed == [sorted(runs) for runs in mixed]


def test_the_time_that_recovery_takes_is_not_counted_against_a_lease(monkeypatch):
    shares_left = []

    async def reconcile(writer, real=Writer._reconcile):
        began = writer.clock.now()
        await real(writer)
        leases = [each for job in writer.state.jobs() if job.replica for each in job.replica.leases.values()]
        if writer.is_ready and writer.clock.now() > began + 1:
            shares_left.extend(min(1, (each.expires - writer.clock.now()) / each.ttl) for each in leases)

    monkeypatch.setattr(Writer, "_reconcile", reconcile)
    for seed in takewhile(lambda _: len(shares_left) < 3, SEEDS):
        play(seed)

    assert shares_left
    assert min(shares_left) == pytest.approx(1)


def test_a_seed_tells_the_same_story_in_another_process():
    seed = 7
    other = play(seed + 1).story()
    story = play(seed).story()

    command = [sys.executable, "-m", "tests.faults.simulation", str(seed)]
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    replay = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)

    assert replay.stdout.startswith(story + "\n"), replay.stderr
    assert story == play(seed).story() != other
    assert "fault: " in story
