"""What all parts of a trial share: the dice, virtual time, the timeline and the verdict."""

import asyncio
import time
from collections import Counter
from random import Random
from types import SimpleNamespace

TICK = 1e-5  # Each round of the loop takes this long.
MOST_ROUNDS = 200_000

LOST = "nothing accepted is lost"
TWICE = "no attempt starts twice"
EXCEEDED = "no capacity or quota is exceeded"
INTERRUPTED = "no leased replica is stopped"
UNSETTLED = "all settles once faults end"
RAISED = "the server raises nothing of its own"


class VirtualLoop(asyncio.BaseEventLoop):
    """Where another loop would wait, this one moves its clock. It has no I/O and no threads."""

    def __init__(self, on_spinning):
        super().__init__()
        self._now, self._rounds, self._on_spinning = 0.0, 0, on_spinning
        self._selector = SimpleNamespace(select=self._wait)

    def time(self):
        return self._now

    def run_in_executor(self, executor, function, *arguments):
        async def inline():
            return function(*arguments)

        return self.create_task(inline())

    def _wait(self, timeout):
        self._now += max(timeout or 0, TICK)
        self._rounds += 1
        if self._rounds == MOST_ROUNDS:
            self._on_spinning()

    def _process_events(self, events):
        pass


class MachineClocks:
    """The server's machine, in place of the `time` module."""

    CLOCK_BOOTTIME = time.CLOCK_BOOTTIME
    perf_counter = staticmethod(time.perf_counter)

    def __init__(self, world):
        self._world, self.monotonic = world, world.loop.time
        self.boots, self._booted = 0, -1000.0
        self.wall_offset = 1.8e9

    def time(self):
        return self._world.now + self.wall_offset

    def clock_gettime(self, _):
        return self._world.now - self._booted

    def boot_id(self):
        return f"boot {self.boots}"

    def reboot(self):
        self.boots, self._booted = self.boots + 1, self._world.now


class World:
    def __init__(self, seed):
        self.dice, self.counts, self.timeline = Random(seed), Counter(), []
        self.pick = self.dice.choice
        self.loop = VirtualLoop(lambda: self.fail(UNSETTLED, "The loop is spinning."))
        self.clocks = MachineClocks(self)
        self.slept = 0.0  # Time that has passed, and that the loop's timers have not seen.
        self.is_calm = False  # The faults have ended.
        self.failure = None
        self.over = self.loop.create_future()

    @property
    def now(self):
        return self.loop.time() + self.slept

    def chance(self, odds):
        return self.dice.random() < odds

    def note(self, kind, *details):
        self.counts[kind] += 1
        self.timeline.append((self.now, kind, details))

    def story(self):
        return "\n".join(f"{at:10.3f} {kind} {' '.join(map(str, details))}" for at, kind, details in self.timeline)

    def expect(self, holds, check, message):
        if not holds:
            self.fail(check, message)

    def fail(self, check, message):
        """It does not raise, since the server would take that for a failed batch and carry on."""
        if not self.over.done():
            self.failure = check, message
            self.over.set_result(None)

    def start(self, work):
        task = self.loop.create_task(work)
        task.add_done_callback(self._pass_on_its_error)
        return task

    def _pass_on_its_error(self, task):
        if not task.cancelled() and (error := task.exception()):
            self.loop.call_exception_handler({"message": "A task failed.", "exception": error})
