"""What goes wrong, and when. Each seed has only some kinds, so that one kind does not always drown another."""

import asyncio

from dibs.core.text.units import DAY, HOUR
from tests.faults.simulation.database import ERRORS
from tests.faults.simulation.machines import EVICTED, HEAD

IN_COMMITS = ["in a commit", "after a commit"]
IN_READS = ["in a read", "in a read for an order"]
POINTS = ["before a pass", "after a pass", *IN_COMMITS, "between two orders", "between two orders", "before a reply"]


class Faults:
    def __init__(self, world, machines, server):
        self.world, self.machines, self.server = world, machines, server
        self._odds_for_a_request, server.on_request = world.pick([0, 0, 0.15]), self._aim_at_a_request

    async def strike_for(self, seconds):
        world = self.world
        usual = [self.crash, self.fail_a_commit, self.lose_a_node]
        rarer = [self.fail_a_read, self.stop, self.reboot, self.jump, self.kill_a_process]
        kinds = world.dice.sample(2 * usual + rarer, world.pick([2, 4, 11]))
        moments = sorted(world.dice.uniform(0, seconds) for _ in range(world.pick([2, 4, 6])))
        if world.chance(0.5):
            world.start(self.crash_while_a_replica_is_awaited())
        for moment in moments:
            await asyncio.sleep(moment - world.loop.time())
            world.start(world.pick(kinds)())
        await asyncio.sleep(seconds - world.loop.time())
        world.is_calm = True
        self.server.traps.clear()
        world.note("calm")

    async def crash(self):
        self._set_trap(self.world.pick(POINTS), "crash")
        if self.world.chance(0.3):
            self._set_trap("during recovery", "crash")

    async def crash_while_a_replica_is_awaited(self):
        """Only its lease keeps it running then, and a crash at any moment seldom finds one so."""
        while not self.world.is_calm:
            services = self.server.writer.state.services.values() if self.server.is_serving else ()
            if any(job.busy and not each.at_rest for each in services for job in each.replicas.values()):
                self.world.note("fault: crash while a replica is awaited")
                self.server.kill()
                return
            await asyncio.sleep(1)

    async def fail_a_commit(self):
        """After a commit, that is one which has landed all the same."""
        for _ in range(self.world.pick([1, 1, 2])):
            self._set_trap(self.world.pick(IN_COMMITS), self.world.pick(list(ERRORS)))

    async def fail_a_read(self):
        self._set_trap(self.world.pick(IN_READS), self.world.pick(list(ERRORS)))

    async def stop(self):
        self.world.note("fault: orderly stop")
        await self.server.stop()

    async def reboot(self):
        world = self.world
        self.server.kill()
        world.clocks.reboot()
        world.clocks.wall_offset += (step := world.pick([0, -30, -DAY, 30, 40 * DAY]))
        world.note("fault: reboot" + (", clock back" if step < 0 else ", clock forward" if step else ""), step)
        self.machines.kill_all_on(HEAD, {"exit_code": None, "problem": "the machine was restarted"})

    async def jump(self):
        world, step = self.world, self.world.pick([3, 30, HOUR])
        if world.chance(0.5):
            world.note("fault: machine asleep", step)
            world.slept += step
        else:
            world.clocks.wall_offset += (step := step * world.pick([-1, 1]))
            world.note("fault: clock set back" if step < 0 else "fault: clock set forward", step)

    async def lose_a_node(self):
        world, machines = self.world, self.machines
        if (node := world.pick(list(machines.nodes))) in machines.away:
            return
        world.note("fault: node lost", node)
        machines.set_away(node, True)
        await asyncio.sleep(world.pick([0.1, 3, 10, 25]))
        if node != HEAD and world.chance(0.4):
            world.note("fault: node never returns", node)
            machines.replace(node)
            return
        if world.chance(0.3):
            machines.kill_all_on(node, {"exit_code": None, "problem": "its node was restarted"})
        world.note("node back", node)
        machines.set_away(node, False)

    async def kill_a_process(self):
        if alive := list(self.machines.alive.values()):
            process = self.world.pick(alive)
            self.world.note("fault: process killed", *process.id)
            self.machines.end(process, {"exit_code": 137} if process.node == HEAD else EVICTED)

    def _aim_at_a_request(self):
        """Most commits hold none, so a trap that is set at any moment seldom meets one."""
        world = self.world
        if not world.is_calm and world.chance(self._odds_for_a_request):
            self.server.traps.setdefault(world.pick(IN_COMMITS), []).insert(0, world.pick(["crash", *ERRORS]))

    def _set_trap(self, point, fault):
        self.server.traps.setdefault(point, []).extend([None] * self.world.pick([0, 0, 1, 2, 4]) + [fault])
