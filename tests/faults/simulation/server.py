"""The real server between its API and its back ends, started again whenever it dies."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.home import Home
from dibs.server.auth.access import Site
from dibs.server.control.doors import Doors
from dibs.server.control.own import OwnController
from dibs.server.control.sweeping import Sweeper
from dibs.server.policy.applying import Policies
from dibs.server.services.monitor import Monitor
from dibs.server.writer.loading import stored_policy
from dibs.server.writer.loop import Writer
from dibs.store.store import Store
from tests.faults.simulation.backends import ModelCluster, ModelLocal
from tests.faults.simulation.database import ERRORS, Injected
from tests.faults.simulation.world import LOST

NOWHERE = Path("/nonexistent")
SITE = Site("admin", shared=True, has_clusters=True)
NO_EVENT_LOG = SimpleNamespace(write=lambda events: None)
NO_VISITS = SimpleNamespace(take_visited=set)


class Crash(BaseException):
    """Unwinds whatever the server was in the middle of."""


class NoAnswer(Exception):
    """The request may or may not have been carried out."""


class CrashingWriter(Writer):
    def __init__(self, server, controller):
        self._server = server
        super().__init__(server.store, controller, NO_EVENT_LOG)

    def _run(self, operations):
        before, world = self._server.commits, self._server.world
        results = super()._run(operations)
        is_denied = any(isinstance(each, Refusal) and "nothing changed" in each.reason.message for each in results)
        world.expect(not is_denied or self._server.commits == before, LOST, "A commit landed, and that was denied.")
        return results

    def _make_pass(self, batch):
        self._server.reach("before a pass")
        super()._make_pass(batch)
        self._server.reach("after a pass")

    def _dispatch(self, orders):
        if orders:
            self._server.reach("in a read for an order")  # Of what to run, if the store no longer has that at hand.
        super()._dispatch(orders)

    def _recover_from(self, error, what_failed):
        self._loop.call_exception_handler({"message": what_failed, "exception": error})
        super()._recover_from(error, what_failed)

    def _fall_back(self):
        try:
            super()._fall_back()
        except SystemExit:
            self._server.crash()


class Server:
    """Its process has the back ends, and one term after another, each with a writer."""

    def __init__(self, world, machines, database):
        self.world, self.machines, database.reach = world, machines, self.reach
        self.traps = {}  # By point: the faults that strike there in turn. None lets one go by.
        self.writer = self.policies = self.store = None
        self.is_serving, self.commits = False, 0
        self.on_leaving = self.on_loading = self.on_request = None
        self._backends, self._tasks = [], {}
        self._down = asyncio.Event()

    async def keep_running(self):
        while True:
            self._down.clear()
            process = self.world.start(self._or_die(self._live()))
            await self._down.wait()
            process.cancel()
            await asyncio.sleep(self.world.pick([0.01, 1, 1, 4, 20]))

    async def call(self, request):
        if not self.is_serving:
            raise NoAnswer
        self.on_request()
        writer, task = self.writer, self._start(self._answer(request))
        await asyncio.wait([task])
        if task.cancelled() or task.exception() or self.writer is not writer:
            raise NoAnswer
        if isinstance(answer := task.result(), Refusal):
            raise NoAnswer if answer.reason.code == "unavailable" else answer
        return answer

    def reach(self, point):
        self.commits += point == "after a commit"
        if not self.traps.get(point) or (fault := self.traps[point].pop(0)) is None:
            return
        self.world.note(f"fault: {fault} {point}")
        if fault != "crash":
            raise ERRORS[fault]()
        self.crash()

    def crash(self):
        self.kill()
        raise Crash

    def kill(self):
        self._end_term()
        backends, self._backends = self._backends, []
        for backend in backends:
            backend.die()
        self._down.set()

    async def stop(self):
        if self.is_serving:
            self.is_serving, writer = False, self.writer
            self.on_leaving()
            await asyncio.wait([self._start(writer.close())])
            self.kill()

    async def _or_die(self, starting):
        """A server that cannot read its database as it starts exits."""
        try:
            await starting
        except Exception as error:
            if not isinstance(error, Injected):
                raise
            self.kill()

    async def _live(self):
        local, cluster = (kind(self.machines, self._on_order) for kind in (ModelLocal, ModelCluster))
        clusters = {BackendName.KUBERNETES: cluster} if len(self.machines.nodes) > 1 else {}
        controller = OwnController(local, clusters, Doors(Home(NOWHERE), "http://head", None), NOWHERE)
        self._backends, self.store = [local, *clusters.values()], Store(NOWHERE)
        await controller.open(stored_policy(self.store))
        while self._backends:
            writer = self.writer = CrashingWriter(self, controller)
            self.on_loading()
            self._start(self._or_die(self._lead(writer)))
            await writer.deposed.wait()
            self._end_term()
            await asyncio.sleep(1)

    async def _lead(self, writer):
        self.policies = Policies(writer, SITE)
        await writer.open()
        self.is_serving = not writer.deposed.is_set()
        await asyncio.gather(Monitor(writer, None, NO_VISITS).run(), Sweeper(writer, 0).run())

    def _end_term(self):
        writer, self.writer, self.is_serving = self.writer, None, False
        self.on_leaving()
        for task in self._tasks:
            task.cancel()
        if writer is not None:
            writer.depose()

    def _on_order(self):
        self.reach("between two orders" if self.writer.is_ready else "during recovery")

    async def _answer(self, request):
        try:
            answer = await request(self.writer)
        except Refusal as refusal:
            return refusal
        self.reach("before a reply")
        return answer

    def _start(self, work):
        self._tasks[task := self.world.start(work)] = None
        task.add_done_callback(self._tasks.pop)
        return task
