"""Gathers what replicas have been doing, from the launcher and NVIDIA's driver, and waits long for neither."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import starmap

from dibs.backends.contract import Observation
from dibs.backends.local.gpu_activity import GpuActivity, Holder
from dibs.backends.local.launcher.messages import Key, Outcome, Seen
from dibs.backends.local.link import Link
from dibs.core.jobs.ids import AttemptId

PATIENCE = 0.5  # Seconds for each. A later answer is kept for the next observation.


@dataclass(slots=True)
class _Watched:
    id: AttemptId
    gpus: tuple[int, ...]
    pids: frozenset[int] = frozenset()
    cpu_time: float = 0
    cpu_reading: float = 0
    gpu_active: bool = False
    checks: list[str | None] = field(default_factory=list)
    broken: str | None = None
    fresh: bool = False

    def update(self, seen: Seen) -> None:
        # A reading falls when a process ends that nobody waits for, and takes its time with it.
        self.cpu_time += max(0, seen["cpu_time"] - self.cpu_reading)
        self.cpu_reading, self.pids, self.fresh = seen["cpu_time"], frozenset(seen["pids"]), True
        self.checks += seen["checks"]
        self.broken = next(starmap(_ending_of, seen["ended_sidecars"].items()), None)

    def take(self) -> Observation:
        observation = Observation(self.cpu_time, self.gpu_active, tuple(self.checks), self.broken)
        self.gpu_active, self.checks, self.fresh = False, [], False
        return observation


def _ending_of(sidecar: str, outcome: Outcome) -> str:
    if outcome.get("out_of_memory") and not outcome.get("below_limit"):
        return f"Its side-car {sidecar} went over its memory limit."
    if (status := outcome["exit_code"]) is None:
        return f"Its side-car {sidecar} ended: {outcome.get('problem')}."
    return f"Its side-car {sidecar} exited with status {status}."


class Observer:
    def __init__(self) -> None:
        self._watched: dict[Key, _Watched] = {}
        self._asked: Link | None = None  # The launcher that owes us an answer.
        self._answered = asyncio.Event()
        self._gpus = GpuActivity()
        self._gpu_look: asyncio.Task[None] | None = None

    def watch(self, replica: AttemptId, gpus: tuple[int, ...]) -> None:
        self._watched.setdefault((str(replica.job), replica.attempt), _Watched(replica, gpus))

    def forget(self, key: Key) -> None:
        self._watched.pop(key, None)

    def receive(self, replicas: list[Seen]) -> None:
        for seen in replicas:
            if watched := self._watched.get((seen["job"], seen["attempt"])):
                watched.update(seen)
        self._asked = None
        self._answered.set()

    async def observe(self, link: Link | None) -> dict[AttemptId, Observation]:
        if link is not None and self._watched:
            await self._ask_launcher(link)
            await self._ask_driver()
        return {watched.id: watched.take() for watched in self._watched.values() if watched.fresh}

    def close(self) -> None:
        if self._gpu_look is not None:
            self._gpu_look.cancel()

    async def _ask_launcher(self, link: Link) -> None:
        if self._asked is not link:
            self._asked = link
            self._answered.clear()
            link.send({"kind": "observe"})
        with suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), PATIENCE)

    async def _ask_driver(self) -> None:
        with_gpus = [watched for watched in self._watched.values() if any(watched.gpus)]
        if with_gpus and (self._gpu_look is None or self._gpu_look.done()):
            self._gpu_look = asyncio.create_task(self._look_at_gpus(with_gpus))
            await asyncio.wait([self._gpu_look], timeout=PATIENCE)

    async def _look_at_gpus(self, replicas: list[_Watched]) -> None:
        verdicts = await asyncio.to_thread(self._gpus.look, [Holder(each.gpus, each.pids) for each in replicas])
        for watched, active in zip(replicas, verdicts, strict=True):
            watched.gpu_active |= active
