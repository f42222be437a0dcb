"""sacct does not describe the machine, so this works out the least that it can have been from what ran where."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.policy.limits import limits_of
from dibs.core.policy.model import Policy
from dibs.core.policy.people import Person
from dibs.core.text.units import WHOLE
from dibs.simulator.entries import LARGEST_MACHINE, is_too_large
from dibs.simulator.traces.machine import AMPLE_MEMORY, POOL, Size
from dibs.simulator.traces.sacct.runs import Run
from dibs.simulator.traces.source import Source


class _Stay(NamedTuple):
    """What one node held for one job."""

    node: str
    start: float
    end: float
    size: Size


def least_machine_for(source: Source, runs: Sequence[Run]) -> tuple[list[NodeSpec], list[str]]:
    """With a sentence that says what was assumed."""
    is_timed = all(run.started is not None for run in runs)
    is_placed = is_timed and all(len(run.hosts) == run.size.nodes for run in runs)
    stays = []
    for run in runs:
        start = run.arrives if run.started is None else run.started
        hosts = run.hosts if is_placed else (POOL,)
        size = run.size.on_each_of(len(hosts))
        stays += [_Stay(host, start, start + run.ran_for, size) for host in hosts]
    if is_placed:
        what = "the nodes in NodeList, each as large as the most that it held at once"
    elif is_timed:
        what = "one pool, as large as the most that ran at once, since not every job has a whole NodeList"
    else:
        what = "one pool, so large that no job need wait, since not every job has a Start"
    return _nodes_that_held(source, stays), [f"The machine is {what}. Describe the real one with --nodes."]


def _nodes_that_held(source: Source, stays: Sequence[_Stay]) -> list[NodeSpec]:
    """The smallest on which all that could have happened."""
    by_node = defaultdict(list)
    for stay in stays:
        by_node[stay.node].append(stay)
    knows_memory = any(stay.size.memory for stay in stays)
    usual_memory = int(limits_of(Policy(), Person("")).default["memory"].value)
    nodes, all_gpus = [], 0
    for name, own in sorted(by_node.items()):
        cpus, gpus = _peak((stay, stay.size.cpus) for stay in own), _peak((stay, stay.size.gpus) for stay in own)
        if is_too_large(len(by_node), all_gpus := all_gpus + gpus):
            raise source.refusal(LARGEST_MACHINE)
        memory = _peak((stay, stay.size.memory or usual_memory) for stay in own) if knows_memory else None
        nodes.append(NodeSpec(name, cpus * WHOLE, memory or cpus * AMPLE_MEMORY, tuple(map(Gpu, range(gpus)))))
    return nodes


def _peak(amounts: Iterable[tuple[_Stay, int]]) -> int:
    """What ends at an instant has gone before anything starts at it."""
    changes = [change for stay, held in amounts if held for change in ((stay.start, held), (stay.end, -held))]
    peak, level = max((change for _, change in changes), default=0), 0
    for _, change in sorted(changes):
        level += change
        peak = max(peak, level)
    return peak
