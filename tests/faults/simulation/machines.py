"""The nodes and their processes, which outlive any server. They keep their own record, and judge by it."""

from collections import defaultdict
from dataclasses import dataclass, field

from dibs.backends.contract import Work
from dibs.core.events import AttemptExited
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Wanted
from dibs.core.nodes.spec import Gpu, NodeSpec, Role
from dibs.core.reasons import Reason
from dibs.core.resources import Amount, BackendName, Feature
from dibs.core.text.units import GIB, WHOLE
from tests.faults.simulation.world import EXCEEDED, TWICE

HEAD = "head"
EVICTED = {"exit_code": None, "trouble": Reason("evicted", "Its engine evicted it.")}
NO_ROOM = {"exit_code": None, "withdrawn": True, "trouble": Reason("withdrawn", "Its engine did not start it.")}


@dataclass(eq=False)
class Process:
    """The record of an attempt. It has no `work` if it was stopped before it was launched."""

    id: AttemptId
    node: str
    work: Work | None
    wanted: Wanted = Wanted.RUN
    left: float = 0  # Of its running time.
    timer: object = None
    ended: float | None = None
    outcome: dict = field(default_factory=dict)

    @property
    def has_succeeded(self):
        return self.outcome.get("exit_code") == 0

    def report(self, now):
        return AttemptExited(*self.id, ago=now - self.ended, **self.outcome)


def some_nodes(world):
    def node(name, **more):
        gpus = tuple(map(Gpu, range(world.pick([1, 1, 2]))))
        return NodeSpec(name, world.pick([2, 3, 4]) * WHOLE, world.pick([3, 4, 8]) * GIB, gpus, **more)

    on_cluster = {"backend": BackendName.KUBERNETES, "lacks": frozenset({Feature.FREEZE})}
    workers = [node(name, **on_cluster) for name in "abc"[: world.pick([0, 0, 1, 2, 3])]]
    role = world.pick([Role.HYBRID, Role.CONTROL]) if workers else Role.HYBRID
    return {spec.name: spec for spec in (node(HEAD, role=role), *workers)}


class Machines:
    def __init__(self, world, ledger):
        self.world, self.ledger = world, ledger
        self.nodes = some_nodes(world)
        self.away = set()
        self.records = {}  # What a back end can find. A cluster forgets an attempt once it is released.
        self.history = defaultdict(list)  # Every process ever, by job.
        self.alive = {}
        self.links = {}  # The back ends of the server that is up, if one is.
        self.on_replica = self.on_interruption = None

    def carry_out(self, order, work, node):
        attempt, world = AttemptId(order.job, order.attempt), self.world
        if (process := self.records.get(attempt)) is None:
            if order.wanted is Wanted.STOP:
                self._record(attempt, node, {"exit_code": None, "interrupted": True, "problem": "it never started"})
            elif node not in self.nodes or (node != HEAD and not world.is_calm and world.chance(0.04)):
                self._record(attempt, node, NO_ROOM)
            elif order.wanted is Wanted.RUN:
                self._launch(attempt, node, work)
        elif process.ended is not None:
            self._tell_of(process)
        elif process.wanted not in (order.wanted, Wanted.STOP):
            self._steer(process, order)

    def end(self, process, outcome):
        process.ended, process.outcome = self.world.now, outcome
        if self.alive.pop(process.id, None) and process.timer:
            process.timer.cancel()
        self.ledger.ended(process)
        self.world.note("exit", *process.id, outcome["exit_code"])
        self._tell_of(process)

    def kill_all_on(self, node, outcome):
        for process in [each for each in self.alive.values() if each.node == node]:
            self.end(process, outcome)

    def set_away(self, node, is_away):
        (self.away.add if is_away else self.away.discard)(node)
        self._tell_of_node(node)

    def replace(self, node):
        """It never returns. One like it joins, so that whatever was accepted can still run."""
        spec = self.nodes.pop(node)
        self.away.discard(node)
        self.kill_all_on(node, EVICTED)
        self._tell_of_node(node)
        self.nodes[node + "x"] = NodeSpec(
            node + "x", spec.cpu, spec.memory, spec.gpus, backend=spec.backend, lacks=spec.lacks
        )
        self._tell_of_node(node + "x")

    def _link_to(self, node):
        return self.links.get(BackendName.LOCAL if node == HEAD else BackendName.KUBERNETES)

    def _tell_of_node(self, node):
        if link := self._link_to(node):
            link.tell_of_node(node)

    def _tell_of(self, process):
        if (link := self._link_to(process.node)) and process.node not in self.away:
            link.tell_of(process)
        else:
            self.world.note("fault: report lost", *process.id)

    def _record(self, attempt, node, outcome):
        process = self.records[attempt] = Process(attempt, node, None)
        self.history[attempt.job].append(process)
        self.end(process, outcome)

    def _launch(self, attempt, node, work):
        world, earlier = self.world, self.history[attempt.job]
        world.note("launch", *attempt, work.name, node)
        for other in earlier:
            world.expect(other.id.attempt < attempt.attempt, TWICE, f"{attempt} starts after {other.id}.")
            world.expect(other.ended is not None, TWICE, f"{attempt} starts beside {other.id}.")
        self.ledger.launching(attempt, work, earlier)
        process = self.records[attempt] = self.alive[attempt] = Process(attempt, node, work)
        earlier.append(process)
        if work.is_replica:
            self.on_replica(process)
        else:
            process.left = float(work.program.command[1])
        self._run(process)

    def _run(self, process):
        if not process.work.is_replica:
            outcome = {"exit_code": int(process.work.program.command[2]), "cpu_time": 1.0}
            process.timer = self.world.loop.call_later(process.left, self.end, process, outcome)
        self._check_capacity(process.node)

    def _steer(self, process, order):
        world, was_running, process.wanted = self.world, process.wanted is Wanted.RUN, order.wanted
        world.note("thaw" if order.wanted is Wanted.RUN else order.wanted.value, *process.id)
        if order.wanted is Wanted.RUN:
            self._run(process)
            return
        self.on_interruption(process)
        if was_running and process.timer:
            process.left = max(0, process.timer.when() - world.loop.time())
            process.timer.cancel()
        if order.wanted is Wanted.STOP:
            outcome = {"exit_code": 143, "interrupted": True}
            process.timer = world.loop.call_later(world.pick([0, 0.1, order.grace]), self.end, process, outcome)

    def _check_capacity(self, node):
        """A process keeps its memory and GPUs to the end, and its CPU until it is told to freeze or stop."""
        here, spec = [each for each in self.alive.values() if each.node == node], self.nodes[node]
        held = sum((each.work.amount for each in here), Amount())
        cpu = sum(each.work.amount.cpu for each in here if each.wanted is Wanted.RUN)
        fits = cpu <= spec.cpu and held.memory <= spec.memory
        fits &= all(used <= (WHOLE if device < len(spec.gpus) else 0) for device, used in enumerate(held.gpus))
        self.world.expect(fits, EXCEEDED, f"{node} runs {cpu} millicores, and holds {held}.")
