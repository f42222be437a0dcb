"""How fully GPUs are packed: python -m benchmarks.packing NODES.csv PODS.csv... See docs/performance.md."""

import random
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import fmean

import click

from benchmarks.fgd import Fgd
from benchmarks.markdown import print_heads, print_row
from dibs.core.admission.requests import resolve_terms
from dibs.core.events import Submit
from dibs.core.handlers import handle
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.scheduling.passes import schedule
from dibs.core.scheduling.survey import Survey
from dibs.core.state.model import State
from dibs.core.text.units import WHOLE
from dibs.simulator.traces.alibaba import Pod, nodes_in, pods_in
from dibs.simulator.traces.source import Source

FIRST_SEED, DEMAND = 42, 130
A_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

# How often each pod stands in the lists that are made from a given one.
VARIANTS: dict[str, Callable[[Pod], int]] = {
    "twice the pods without a GPU": lambda pod: 1 if pod.gpu else 2,
    "four times those that share one": lambda pod: 4 if 0 < pod.gpu < WHOLE else 1,
    "eight times those with several": lambda pod: 8 if pod.gpu > WHOLE else 1,
}


class Dibs:
    """The production core under an empty policy. It learns of each pod only as that arrives."""

    def __init__(self, nodes: list[NodeSpec]) -> None:
        self._state, self._number = State(Policy()), 0
        self._state.set_nodes(nodes)

    def place(self, pod: Pod) -> bool:
        state, self._number = self._state, self._number + 1
        terms = resolve_terms(state, state.person("user"), pod.name, pod.asked)
        if not Survey(state).has_space_for(Job(JobId(self._number), "user", terms, 0)):
            return False  # It is dropped, where a real one would wait.
        handle(state, Submit(self._number, "user", terms), 0)
        schedule(state, 0)
        assert not state.queue.tasks_of, f"{pod.name} had room, and did not start"
        return True


def arrivals(pods: list[Pod], most: float, seed: int) -> Iterator[Pod]:
    """The list shuffled, and then draws from it, until they would ask for more than `most`."""
    dice, demand = random.Random(seed), 0
    to_come = dice.sample(pods, len(pods))
    while demand + min((pod := to_come.pop() if to_come else dice.choice(pods)).gpu, WHOLE) <= most:
        demand += pod.gpu
        yield pod


def allocated(nodes: list[NodeSpec], pods: list[Pod], seed: int, by_dibs: bool) -> float:
    """The percentage of GPUs, as a mean over the steps at which demand rounds to its highest."""
    capacity = sum(len(node.gpus) for node in nodes) * WHOLE
    packer = Dibs(nodes) if by_dibs else Fgd(nodes, pods, seed)
    demand, placed, at_the_end = 0, 0, []
    for pod in arrivals(pods, capacity * DEMAND / 100, seed):
        demand, placed = demand + pod.gpu, placed + pod.gpu * packer.place(pod)
        if round(100 * demand / capacity) >= DEMAND:
            at_the_end.append(placed)
    return 100 * fmean(at_the_end or [placed]) / capacity


def lists_from(path: Path) -> Iterator[tuple[str, list[Pod]]]:
    pods = pods_in(Source.at(path))
    if any(pod.gpu_model for pod in pods) or not any(pod.gpu for pod in pods):
        raise click.ClickException(
            f"The pods of {path} must ask for GPUs, and name no model: the yardstick knows none."
        )
    yield path.stem, pods
    for name, times in VARIANTS.items():
        yield f"With {name}", [pod for pod in pods for _ in range(times(pod))]


@click.command()
@click.argument("node_list", type=A_FILE)
@click.argument("pod_lists", nargs=-1, required=True, type=A_FILE)
@click.option("--seeds", default=10, type=click.IntRange(1), show_default=True)
def main(node_list: Path, pod_lists: tuple[Path, ...], seeds: int) -> None:
    """Offers each pod once to Dibs, and to FGD, until they have asked for 130 % of the GPUs."""
    nodes = nodes_in(Source.at(node_list))
    print_heads("Pods", "Dibs", "Its range over seeds", "FGD", "Difference")
    with ProcessPoolExecutor() as pool:
        for name, pods in (each for path in pod_lists for each in lists_from(path)):
            runs = product((True, False), range(FIRST_SEED, FIRST_SEED + seeds))
            results = [pool.submit(allocated, nodes, pods, seed, by_dibs) for by_dibs, seed in runs]
            ours, theirs = ([each.result() for each in half] for half in (results[:seeds], results[seeds:]))
            spread, ahead = f"{min(ours):.2f} to {max(ours):.2f}", fmean(ours) - fmean(theirs)
            print_row([name, f"{fmean(ours):.2f} %", spread, f"{fmean(theirs):.2f} %", f"{ahead:+.2f}"])


if __name__ == "__main__":
    main()
