"""What runs in a replica: one task after another, each under a lease. It knows when it has been wronged."""

import asyncio
import math
from itertools import count

from dibs.core.jobs.model import Wanted
from dibs.core.reasons import Refusal
from dibs.core.services.events import EndLease, TakeLease
from dibs.server.services import leasing
from tests.faults.simulation.people import ask
from tests.faults.simulation.world import INTERRUPTED


class Workers:
    def __init__(self, world, machines, server, forced):
        self.world, self.server, self._forced = world, server, forced
        self._ttl = world.pick([6, 15])
        self._leased_until = {}  # By process, while it is in a task.
        machines.on_replica, machines.on_interruption = lambda process: world.start(self._work(process)), self._judge
        server.on_leaving, server.on_loading = self._suspend_expiry, self._renew_all

    async def _work(self, process):
        world = self.world
        for task in count():
            await asyncio.sleep(world.pick([0.1, 1, 6]))
            lease = TakeLease(process.id, f"task {task}", self._ttl)
            ends = world.loop.time() + world.pick([2, 7, 14])
            keep = self._hold if world.chance(0.3) else self._renew
            while world.loop.time() < ends and process.ended is None and await keep(process, lease, ends):
                pass
            was_granted = self._leased_until.pop(process, None) is not None
            if process.ended is not None:
                return
            if was_granted and world.chance(0.9):  # Otherwise it is left to expire.
                end = EndLease(process.id, lease.lease)
                await ask(world, self.server, "lease ended", lambda writer, end=end: writer.send(end), *process.id)

    async def _renew(self, process, lease, ends):
        async def request(writer):
            sent = self.world.now
            await leasing.take(writer, lease, connected=False)
            return sent

        sent = await ask(self.world, self.server, "lease", request, *process.id, lease.lease)
        if isinstance(sent, Refusal):
            return False
        self._granted(process, lease, sent, sent + lease.ttl)
        await asyncio.sleep(min(self._ttl * 0.6, max(0, ends - self.world.loop.time())))
        return True

    async def _hold(self, process, lease, ends):
        """By a connection that stays open, and is made again if the server goes."""
        world = self.world

        async def hang_up():
            await asyncio.sleep(ends - world.loop.time())
            if process in self._leased_until:
                self._leased_until[process] = 0

        async def request(writer):
            sent = world.now
            await leasing.take(writer, lease, connected=True)
            self._granted(process, lease, sent, math.inf)
            await leasing.hold(writer, lease, world.start(hang_up()), beat=lambda: asyncio.sleep(0))

        return not isinstance(await ask(world, self.server, "lease held", request, *process.id, lease.lease), Refusal)

    def _granted(self, process, lease, sent, until):
        self._leased_until[process] = until
        is_fit = process.wanted is Wanted.RUN or self._may_interrupt(process) or self.world.now > sent + lease.ttl
        self.world.expect(is_fit, INTERRUPTED, f"{process.id} was told to {process.wanted}, and then given a lease.")

    def _suspend_expiry(self):
        """The next server gives each lease a fresh ttl."""
        for process, until in self._leased_until.items():
            if until > self.world.now:
                self._leased_until[process] = math.inf

    def _renew_all(self):
        for process, until in self._leased_until.items():
            if until == math.inf:
                self._leased_until[process] = self.world.now + self._ttl

    def _may_interrupt(self, process):
        return process.node in self._forced or process.work.name in self._forced

    def _judge(self, process):
        if self._leased_until.get(process, 0) > self.world.now:
            self.world.note("task interrupted by a deadline", *process.id)
            self.world.expect(self._may_interrupt(process), INTERRUPTED, f"{process.id} is in a task, under a lease.")
