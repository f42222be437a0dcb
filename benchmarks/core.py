"""The core alone on a large cluster: python -m benchmarks.core. See docs/performance.md."""

import gc
import random
import time
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import click

from benchmarks.markdown import print_heads, print_row
from dibs.collector import collect_seldom
from dibs.core.admission.requests import resolve_terms
from dibs.core.events import AttemptExited, Changes, Decision, Order, Submit
from dibs.core.handlers import handle
from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.scheduling.passes import schedule
from dibs.core.state.forgetting import mark_saved
from dibs.core.state.model import State
from dibs.core.text.units import GIB, HOUR, WHOLE

USERS, ROUNDS, ENDS_A_ROUND = 20, 10, 50
MACHINES = (32, 128), (64, 256), (64, 512), (128, 512)  # CPUs and GiB.
CPUS, GIBS = (2, 4, 6, 8, 12, 16, 20, 24, 28, 32), (4, 8, 16, 24, 32, 48, 64, 80, 96, 128)
GPUS = 0, 250, 500, 1000, 2000
RUNNING_A_NODE = 5  # A little more than a node holds, so that the queue is never shorter than it should be.


class Case(NamedTuple):
    name: str
    everyone_sends_all: bool = False
    gpus: bool = False


CASES = (
    Case("100 shapes, five for each user"),
    Case("Each of the 20 users sends all 100", everyone_sends_all=True),
    Case("100 shapes, 80 with GPUs", gpus=True),
)


class Site:
    def __init__(self, case: Case, nodes: int, pending: int) -> None:
        self.case, self.state, self.dice = case, State(Policy()), random.Random(0)
        self.running: list[Order] = []
        self.submitted = 0
        gpus = tuple(Gpu(index, "A100") for index in range(4)) if case.gpus else ()
        machines = (MACHINES[number % len(MACHINES)] for number in range(nodes))
        self.state.set_nodes([NodeSpec(f"n{n}", cpu * WHOLE, gib * GIB, gpus) for n, (cpu, gib) in enumerate(machines)])
        person = self.state.person("user")
        self.shapes = [resolve_terms(self.state, person, "job", self._asked(*each)) for each in product(CPUS, GIBS)]
        self.top_up(pending + RUNNING_A_NODE * nodes)

    def _asked(self, cpu: int, gib: int) -> Changes:
        limit, gpu = self.dice.choice((1, 4, 12, 24)) * HOUR, self.dice.choice(GPUS)
        return Changes(cpu=cpu * WHOLE, memory=gib * GIB, time_limit=limit, gpu=gpu if self.case.gpus else 0)

    def top_up(self, pending: int) -> None:
        while len(self.state.queue.tasks_of) < pending:
            self.submitted += 1
            shape = self.dice.randrange(len(self.shapes))
            user = self.dice.randrange(USERS) if self.case.everyone_sends_all else shape % USERS
            handle(self.state, Submit(self.submitted, f"user{user}", self.shapes[shape]), self.state.now)
        mark_saved(self.state)

    def fill(self) -> float:
        """Placements a second, in the one pass that fills the empty cluster."""
        began = time.process_time()
        decisions = schedule(self.state, 1)
        took = time.process_time() - began
        self._launch(decisions)
        return len(self.running) / took

    def end_some(self) -> float:
        """Seconds for the ends, each with its own pass. New jobs take the place of those that start."""
        state, took, pending = self.state, 0.0, len(self.state.queue.tasks_of)
        for _ in range(ENDS_A_ROUND):
            order = self.running.pop(self.dice.randrange(len(self.running)))
            began = time.process_time()
            handle(state, AttemptExited(order.job, order.attempt, 0), state.now + 1)
            decisions = schedule(state, state.now)
            took += time.process_time() - began
            self._launch(decisions)
            self.top_up(pending)
            self._launch(schedule(state, state.now))
        return took

    def _launch(self, decisions: Iterable[Decision]) -> None:
        self.running += (each for each in decisions if isinstance(each, Order))
        mark_saved(self.state)


def measure(case: Case, nodes: int, pending: int) -> list[str]:
    large, small = Site(case, nodes, pending), Site(case, nodes, pending // 10)
    gc.collect()
    collect_seldom()  # As a server does once it has loaded its jobs.
    rate, placed = large.fill(), len(large.running)
    small.fill()
    rounds = [(large.end_some(), small.end_some()) for _ in range(ROUNDS)]
    slow, quick = (1000 * sum(each) / ROUNDS / ENDS_A_ROUND for each in zip(*rounds, strict=True))
    return [case.name, f"{placed:,}", f"{rate:,.0f} /s", f"{slow:.1f} ms", f"{quick:.1f} ms", f"{slow / quick:.2f}"]


@click.command()
@click.option("--nodes", default=10_000, type=click.IntRange(100), show_default=True)
@click.option("--pending", default=100_000, type=click.IntRange(1000), show_default=True)
def main(nodes: int, pending: int) -> None:
    """Fills an empty cluster, and then ends one job at a time, with this many waiting and with a tenth of that."""
    print_heads("Queue", "Placed", "Placements", f"One end, {pending:,} pending", f"{pending // 10:,} pending", "Ratio")
    for case in CASES:
        print_row(measure(case, nodes, pending))


if __name__ == "__main__":
    main()
