"""Telling a change in waits from chance, and running out of time."""

import math

import pytest

from dibs.core.nodes.spec import NodeSpec
from dibs.core.playback import Script
from dibs.core.policy.model import Policy
from dibs.core.text.units import GIB, HOUR
from dibs.simulator.preview.replaying import Pair, Wait
from dibs.simulator.preview.waits import compared
from dibs.simulator.scenario import Arrival, Scenario

# Mean waits before and after in each round, and how long the jobs run.
VERDICTS = {
    "longer in every round": ([(100, 200), (110, 180), (90, 210)], 60, "longer"),
    "shorter in every round": ([(200, 100), (180, 110)], 60, "shorter"),
    "a round in which it goes the other way": ([(100, 200), (190, 120), (90, 210)], 60, "unclear"),
    "rounds that differ more than the policies do": ([(100, 120), (300, 320)], 60, "unclear"),
    "under a tenth of the wait": ([(1000, 1090), (1000, 1090)], 60, "same"),
    "under a second": ([(0, 0.9), (0, 0.9)], 1, "same"),
    "nothing beside the run time": ([(0, 60), (0, 60)], 10 * HOUR, "same"),
}


@pytest.mark.parametrize(("rounds", "runs_for", "expected"), VERDICTS.values(), ids=VERDICTS)
def test_only_what_is_large_and_steady_counts_as_a_change(rounds, runs_for, expected):
    (row,) = compared([[Wait("ada", *waits, runs_for)] for waits in rounds], lambda user: [user])

    assert (row["change"], row["before"], row["after"]) == (expected, *rounds[0])


def test_both_replays_stop_at_one_moment_when_the_time_is_up():
    arrivals = [Arrival(at, "job", "ada", {"cpu": 1000}, Script(5)) for at in (0, 10, 20)]
    scenario = Scenario(Policy(), [NodeSpec("a", 1000, 8 * GIB)], arrivals, until=100)

    pair = Pair(scenario, scenario).play(deadline=0)
    assert (pair.is_done, pair.until, len(pair.before.lives), len(pair.after.lives)) == (False, 5, 1, 1)

    pair.play(deadline=math.inf)
    assert (pair.is_done, pair.until, len(pair.before.lives), len(pair.after.lives)) == (True, 100, 3, 3)
