"""A quick run of the simulation. `python -m tests.faults.simulation FIRST LAST` makes a longer one."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.faults.simulation.database import ERRORS
from tests.faults.simulation.faults import IN_COMMITS, IN_READS, POINTS
from tests.faults.simulation.trial import complaint, play

QUICK_RUN = range(100)

FAULTS = [
    *(f"crash {point}" for point in (*POINTS, "during recovery")),
    *(f"{error} {point}" for error in ERRORS for point in IN_COMMITS + IN_READS),
    *("order lost", "report late", "report lost", "report repeated"),
    *("node lost", "node never returns", "process killed", "orderly stop"),
    *("clock set back", "clock set forward", "machine asleep"),
    *("reboot", "reboot, clock back", "reboot, clock forward"),
]
DEEDS = [
    *("submit", "cancel", "suspend", "resume", "retry", "update", "policy", "drain", "resume node"),
    *("declare", "scale", "demand", "stop service", "lease", "lease held", "lease refused", "lease ended"),
    *("launch", "freeze", "thaw", "stop", "job succeeded", "job failed", "job cancelled", "asked again"),
]


def test_the_quick_run_meets_every_fault_and_breaks_no_check():
    counts = Counter()
    for seed in QUICK_RUN:
        world = play(seed)
        assert not world.failure, complaint(seed, world)
        counts += world.counts

    assert {kind.removeprefix("fault: ") for kind in counts if kind.startswith("fault: ")} == set(FAULTS)
    assert [deed for deed in DEEDS if not counts[deed]] == []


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
