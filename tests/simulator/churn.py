"""A pool whose count changes at random, under a server that keeps being killed.

`python -m tests.simulator.churn SEED CHANGES` plays one run of any length.
"""

import random
import sys

from dibs.core.policy.model import Policy
from dibs.core.services.events import DrainNode, RenewLease, ResumeNode
from dibs.core.services.model import TieBreak
from dibs.simulator.scenario import Scenario
from dibs.simulator.simulation import Simulation
from dibs.simulator.timetable import Rescale, Start, Task, Timed
from dibs.simulator.workers import LEASE, TTL
from tests.core.cluster import Backend, node
from tests.core.rows import Rows

CHANGES_PER_RESTART = 100


class Churn(Simulation):
    def __init__(self, seed, changes):
        dice = self.dice = random.Random(seed)
        workers, now, timetable, self.tasks = dice.choice([8, 12, 20]), 0, [], []
        for _ in range(changes):
            now += dice.choice([0, 0.5, 3, 10, 20])
            timetable.append(Timed(now, Rescale("pool", dice.randint(0, workers))))
            for _ in range(dice.choice([0, 0, 1, workers // 3])):
                self.tasks.append(Task(now, len(self.tasks), dice.choice([0, 1, 10, 150]) * dice.random()))
            if dice.random() < 0.02:
                timetable.append(Timed(now, dice.choice([DrainNode("a", "root"), ResumeNode("a")])))
        self.wanted = dice.randint(1, workers)
        asked = {"replicas": workers, "tie_break": dice.choice(list(TieBreak))}
        start = Timed(0, Start("pool", "ada", asked, self.tasks, stops_in=dice.choice([0, 2])))
        timetable = [start, *timetable, Timed(now, Rescale("pool", self.wanted))]
        super().__init__(Scenario(Policy(), [node("a", 6), node("b", 20)], [], timetable=timetable))
        self.kills = sorted((dice.uniform(1, now) for _ in range(changes // CHANGES_PER_RESTART)), reverse=True)
        self.rows = Rows()
        self.playback = Backend(self.state, self.script_for, self.rows, [])

    def step(self, now):
        if not (self.kills and self.kills[-1] <= now):
            super().step(now)
            return
        self.kills.pop()
        self.state.advance(now + self.dice.choice([0, 5, 3 * TTL]))
        self.playback = Backend(self.rows.restored(like=self.state), self.script_for, self.rows, [])
        self._observe(self.playback.schedule(self.state.now))  # Before any worker has found the new server.
        for worker in self.pools[1].working:
            self.send(RenewLease(worker, LEASE, connected=True))
        super().step(self.state.now)


def play(seed, changes):
    churn = Churn(seed, changes)
    try:
        pool = churn.run().pools[1]
        assert pool.interrupted == 0, "a task was interrupted"
        assert sorted(pool.done) == churn.tasks, "a task was lost, or done twice"
        assert [job.state for job in churn.state.jobs()] == ["running"] * churn.wanted, "the pool did not settle"
        assert (pool.refused_changes, churn.kills) == ([], [])
    except Exception as error:
        error.add_note(f"Replay it with: .venv/bin/python -m tests.simulator.churn {seed} {changes}")
        raise
    return churn


if __name__ == "__main__":
    churn = play(*map(int, sys.argv[1:]))
    print(f"{len(churn.tasks)} tasks were done once each, by {len(churn.replicas)} replicas.")
