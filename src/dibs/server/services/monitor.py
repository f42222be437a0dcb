"""Watching replicas from outside: whether they compute, whether they are visited, and whether they are healthy."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

from dibs.backends.contract import Observation
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Job, JobState
from dibs.core.reasons import Refusal
from dibs.core.services.events import Checked, Observed, SidecarEnded
from dibs.core.services.leases import replica_in
from dibs.core.services.replicas import Health
from dibs.documents.services.recipes import Probe, probe_in
from dibs.server.proxy.front import Proxy
from dibs.server.services.visiting import Visits
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer

LOOK_EVERY = 1
WHILE_STARTING = 0.25  # Between checks, so that a notebook is not kept from its user for a whole interval.
COMPUTING = 0.05  # Of one CPU. A server that only waits for requests uses far less.

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, writer: Writer, proxy: Proxy, visits: Visits) -> None:
        self._writer, self._proxy, self._visits = writer, proxy, visits
        self._cpu_times: dict[AttemptId, tuple[float, float]] = {}  # When each was last seen, and its total then.
        self._probes: dict[AttemptId, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Until it is cancelled. With no service it does not wake at all."""
        try:
            while True:
                await self._writer.has_services.wait()
                await asyncio.sleep(LOOK_EVERY)
                try:
                    self._start_and_end_probes()
                    await self._look()
                except Exception:
                    log.exception("The replicas could not be looked at.")
        finally:
            for task in self._probes.values():
                task.cancel()

    async def _look(self) -> None:
        observations, now = await self._writer.fleet.observe(), self._writer.clock.now()
        computing = {attempt for attempt, each in observations.items() if each.gpu_active or each.cpu_time is None}
        totals = {attempt: each.cpu_time for attempt, each in observations.items() if each.cpu_time is not None}
        for attempt in totals.keys() & self._cpu_times.keys():
            then, total = self._cpu_times[attempt]
            if totals[attempt] - total > COMPUTING * (now - then):
                computing.add(attempt)
        self._cpu_times = {attempt: (now, total) for attempt, total in totals.items()}
        visited, checks = self._visits.take_visited(), self._without_their_output(observations)

        def operation(batch: Batch) -> None:
            batch.send(Observed(observations.keys() | visited, computing, visited))
            for checked in checks:
                batch.send(checked)
            for attempt, observation in observations.items():
                if observation.broken:
                    batch.send(SidecarEnded(attempt, observation.broken))

        if observations or visited:
            with suppress(Refusal):  # The writer has logged why it could not save.
                await self._writer.change(operation)

    def _without_their_output(self, observations: Mapping[AttemptId, Observation]) -> list[Checked]:
        writer, checks = self._writer, []
        for attempt, observation in observations.items():
            for found in observation.checks:
                problem, _, writer.check_output[attempt.job] = (found or "").partition(": ")
                checks.append(Checked(attempt, problem or None))
        writer.check_output = {job: said for job, said in writer.check_output.items() if said and writer.state.job(job)}
        return checks

    def _start_and_end_probes(self) -> None:
        checked = {
            AttemptId(job.id, job.live.number): job
            for service in self._writer.state.services.values()
            for job in service.replicas.values()
            if job.live and job.state is JobState.RUNNING and job.as_replica.check
        }
        for attempt in self._probes.keys() - checked.keys():
            self._probes.pop(attempt).cancel()
        for attempt in checked.keys() - self._probes.keys():
            self._probes[attempt] = asyncio.create_task(self._keep_probing(attempt, checked[attempt]))

    async def _keep_probing(self, attempt: AttemptId, job: Job) -> None:
        probe = probe_in(self._writer.store.origin(job.id.number).recipe or {})
        while probe.command is None:  # The back end runs those.
            problem = await self._problem_with(attempt, probe)
            if (found := replica_in(self._writer.state, attempt)) is None:
                return
            replica = found[1].as_replica
            if problem or replica.health is not Health.HEALTHY:
                with suppress(Refusal):
                    await self._writer.send(Checked(attempt, problem))
            await asyncio.sleep(probe.interval if replica.passed else min(probe.interval, WHILE_STARTING))

    async def _problem_with(self, attempt: AttemptId, probe: Probe) -> str | None:
        if probe.path is not None:
            return await self._proxy.check(attempt, probe.path, probe.timeout)
        try:
            async with asyncio.timeout(probe.timeout):
                (await self._writer.connect(attempt)).close()
        except OSError:
            return "nothing is listening where DIBS_LISTEN_SOCKET or DIBS_LISTEN_PORT says"
        return None
