"""Asks the launcher and NVIDIA's driver what every attempt is using. It shares nothing with the replicas' observer."""

import asyncio
from collections.abc import Sequence

from dibs.backends.contract import Measurement
from dibs.backends.local.gpu_activity import GpuActivity, Holder
from dibs.backends.local.launcher.messages import Key, Measured, Use
from dibs.backends.local.link import Link
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.text.units import WHOLE

PATIENCE = 1  # Seconds for each.


class Measurer:
    def __init__(self) -> None:
        self._gpus_of: dict[Key, tuple[int, ...]] = {}
        self._asked: Link | None = None  # The launcher that owes us an answer.
        self._answer: asyncio.Future[Measured] | None = None
        self._driver = GpuActivity()
        self._driver_look: asyncio.Future[list[bool | None]] | None = None

    def note_gpus(self, key: Key, gpus: tuple[int, ...]) -> None:
        if any(gpus):
            self._gpus_of[key] = gpus

    def forget(self, key: Key) -> None:
        self._gpus_of.pop(key, None)

    def receive(self, message: Measured) -> None:
        self._asked = None
        if self._answer is not None and not self._answer.done():
            self._answer.set_result(message)

    async def measure(self, link: Link) -> dict[AttemptId, Measurement]:
        uses = await self._ask_launcher(link)
        active = await self._ask_driver(uses)
        return {
            AttemptId(JobId.parse(job), attempt): Measurement(*use[:3], active.get((job, attempt)))
            for (job, attempt), use in uses.items()
        }

    async def processes(self, link: Link, jobs: Sequence[str]) -> dict[JobId, list[int]]:
        if self._asked is link:
            await self._ask_launcher(link)  # The answer that is on its way lacks them.
        uses = {} if self._asked is link else await self._ask_launcher(link, jobs)
        return {JobId.parse(job): use.pids for (job, _), use in uses.items()}

    async def _ask_launcher(self, link: Link, with_pids: Sequence[str] = ()) -> dict[Key, Use]:
        if self._asked is not link or self._answer is None:
            self._asked, self._answer = link, asyncio.get_running_loop().create_future()
            sharing = [job for (job, _), gpus in self._gpus_of.items() if max(gpus) < WHOLE]
            link.send({"kind": "measure", "with_pids": [*sharing, *with_pids]})
        done, _ = await asyncio.wait([self._answer], timeout=PATIENCE)
        return {(job, attempt): Use(*use) for answer in done for job, attempt, use in answer.result()["attempts"]}

    async def _ask_driver(self, uses: dict[Key, Use]) -> dict[Key, bool | None]:
        holders = {key: Holder(gpus, frozenset(uses[key].pids)) for key, gpus in self._gpus_of.items() if key in uses}
        if not holders or not (self._driver_look is None or self._driver_look.done()):
            return {}  # A driver that hangs takes up one thread, and no more.
        look = self._driver_look = asyncio.ensure_future(asyncio.to_thread(self._driver.measure, [*holders.values()]))
        await asyncio.wait([look], timeout=PATIENCE)
        return dict(zip(holders, look.result(), strict=True)) if look.done() else {}
