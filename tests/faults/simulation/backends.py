"""Back ends that keep `backends/contract.py`, and take every liberty that it leaves them. They end with the server."""

import asyncio
from collections import deque

from dibs.backends.contract import Observation
from dibs.core.events import NodeGone, NodeLost, NodeSeen, Order
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Wanted
from dibs.core.resources import BackendName
from tests.faults.simulation.machines import HEAD


class ModelBackend:
    """A node gets its orders in turn, late, and only while it is there. Exits come late, twice, and in any order."""

    def __init__(self, machines, on_order):
        self.machines, self.world, self._on_order = machines, machines.world, on_order
        self._report = None
        self._unsent = {}  # By node.
        self._watched = {}  # The node of each attempt that it has been given an order for.
        self._unreported = 0
        self._progress = asyncio.Event()

    async def open(self, policy, report):
        self._report, self.machines.links[self.kind] = report, self
        for name, spec in self.machines.nodes.items():
            if spec.backend is self.kind:
                report(NodeSeen(spec))
                if name in self.machines.away:
                    report(NodeLost(name))

    def die(self):
        """Of the orders on their way to a node, the first few may still arrive."""
        self._report = None
        self.machines.links.pop(self.kind, None)
        for node, orders in self._unsent.items():
            arriving = 0 if node in self.machines.away else self.world.dice.randint(0, len(orders))
            for _ in range(arriving):
                self.machines.carry_out(*orders.popleft(), node)
            for order, _ in orders:
                self.world.note("fault: order lost", order.job, order.attempt)
            orders.clear()

    def set_policy(self, policy):
        pass

    async def check(self, user, program, *, command_may_appear):
        await asyncio.sleep(self._delay() / 10)
        return ()

    def obey(self, order, work):
        self._on_order()
        attempt = AttemptId(order.job, order.attempt)
        node = self._watched[attempt] = HEAD if self.kind is BackendName.LOCAL else work.node
        self.machines.ledger.ordered(attempt, order.wanted, work)
        self._unsent.setdefault(node, deque()).append((order, work))
        self.world.loop.call_later(self._delay(), self._send_one, node)

    async def catch_up(self):
        while self._unreported or any(self._unsent.values()):
            self._progress.clear()
            await self._progress.wait()

    async def observe(self):
        seen = (each for each in self.machines.alive.values() if each.node not in self.machines.away)
        return {each.id: Observation(0) for each in seen if each.work.is_replica and each.id in self._watched}

    def tell_of(self, process):
        world = self.world
        if process.id not in self._watched:
            world.note("fault: report lost", *process.id)
            return
        self._unreported += 1
        if (delay := self._delay()) > 0.1:
            world.note("fault: report late", *process.id)
        world.loop.call_later(delay, self._deliver, process)
        if not world.is_calm and world.chance(0.15):
            world.note("fault: report repeated", *process.id)
            world.loop.call_later(world.dice.uniform(0, 20), self._repeat, process)

    def tell_of_node(self, node):
        machines = self.machines
        if node in machines.away:
            self._report(NodeLost(node))
            return
        self._report(NodeSeen(machines.nodes[node]) if node in machines.nodes else NodeGone(node))
        while self._unsent.get(node):
            self._send_one(node)
        for attempt in [attempt for attempt, where in self._watched.items() if where == node]:
            if (process := machines.records.get(attempt)) and process.ended is not None:
                self.tell_of(process)

    def _delay(self):
        return self.world.dice.uniform(0, 4) if not self.world.is_calm and self.world.chance(0.2) else 0.003

    def _send_one(self, node):
        if self._unsent[node] and node not in self.machines.away:
            self.machines.carry_out(*self._unsent[node].popleft(), node)
            self._progress.set()

    def _deliver(self, process):
        self._unreported -= 1
        self._progress.set()
        self._repeat(process)

    def _repeat(self, process):
        if self._report is None:
            self.world.note("fault: report lost", *process.id)
        else:
            self._report(process.report(self.world.now))


class ModelLocal(ModelBackend):
    kind, name = BackendName.LOCAL, HEAD

    def highest_number(self):
        return max((each.id.job.number for each in self.machines.records.values() if each.node == HEAD), default=0)

    def stop_all_but(self, attempts):
        for attempt in [each for each in self._watched if each not in attempts]:
            self.obey(Order(HEAD, *attempt, Wanted.STOP), None)

    async def see_stops_through(self):
        await asyncio.sleep(self._delay())

    def _deliver(self, process):
        self._watched.pop(process.id, None)
        super()._deliver(process)


class ModelCluster(ModelBackend):
    """Only the object that stands in the engine keeps an attempt from being launched again."""

    kind = BackendName.KUBERNETES

    def release(self, attempt):
        self.disown(attempt)
        if (process := self.machines.records.pop(attempt, None)) and process.ended is None:
            self.machines.on_interruption(process)
            self.machines.end(process, {"exit_code": None, "problem": "its object was deleted"})

    def disown(self, attempt):
        if (node := self._watched.pop(attempt, None)) is not None:
            self._unsent[node] = deque(each for each in self._unsent[node] if each[0][1:3] != attempt)
            self._progress.set()

    def standing(self):
        return [attempt for attempt, process in self.machines.records.items() if process.node != HEAD]

    def trouble(self):
        return None
