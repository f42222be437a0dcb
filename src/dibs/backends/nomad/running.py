"""Sees an attempt through in the allocation that its verdict names."""

import math
import time
from contextlib import suppress
from typing import NamedTuple

from dibs.backends.contract import Observation, Work
from dibs.backends.nomad import endings, script
from dibs.backends.nomad.api import Json, NomadError
from dibs.backends.nomad.job_spec import grace_under
from dibs.backends.nomad.names import MAIN, sidecar_task
from dibs.backends.nomad.notes import Notes
from dibs.backends.nomad.output import Files, Log
from dibs.backends.nomad.records import has_ended
from dibs.backends.nomad.starting import Context
from dibs.core.events import AttemptExited
from dibs.core.jobs.ids import AttemptId

# Seconds between looks.
SOON, WHILE_READ, OF_A_REPLICA, WHILE_PRINTING, WHILE_QUIET = 0.1, 0.25, 0.7, 1.0, 3.0
READER_STAYS = 5.0
METER_STALE_AFTER = 5.0
SUPERVISOR_PATIENCE = 5.0  # After an order to kill, before it is killed itself.
TRAILER_PATIENCE, LOG_PATIENCE, PURGE_MARGIN = 2.0, 30.0, 2.0

CLEARED_AWAY = "Nomad cleared away the rest of the output before it could be copied"


class _Task(NamedTuple):
    sidecar: str | None
    log: Log
    notes: Notes


class Run:
    def __init__(
        self, context: Context, attempt: AttemptId, work: Work | None, allocation_id: str, allocation: Json | None
    ) -> None:
        """`allocation` is None if another server, or an earlier one, reached the verdict."""
        self._context, self._records, self._cluster = context, context.records, context.cluster
        self._attempt, self._work, self._id, self._allocation = attempt, work, allocation_id, allocation
        self._tasks = {MAIN: self._task(MAIN, None)}
        for sidecar in work.sidecars if work else ():
            self._tasks[sidecar_task(sidecar.name)] = self._task(sidecar_task(sidecar.name), sidecar.name)
        self._notes = self._tasks[MAIN].notes
        self._has_old_checks = allocation is None
        self._began = time.monotonic()
        self._asked, self._kill_at = False, math.inf
        self._seen_ended: float | None = None
        self._purged_at: float | None = None
        self._read_at = self._observed_at = -math.inf

    @property
    def is_behind(self) -> bool:
        """Whether Nomad has news of the allocation."""
        live = self._cluster.live(self._attempt, self._id)
        if self._allocation is None or live is None:
            return self._seen_ended is None and self._purged_at is None
        return bool(live["ModifyIndex"] > self._allocation["ModifyIndex"])

    @property
    def is_ending(self) -> bool:
        return self._seen_ended is not None

    def note_reader(self) -> bool:
        """Whether there was none just before."""
        before, self._read_at = self._read_at, time.monotonic()
        return self._read_at - before > READER_STAYS

    def shorten_grace(self, grace: float) -> None:
        if self._asked:
            self._kill_at = min(self._kill_at, time.monotonic() + grace)

    async def advance(self, grace: float | None) -> AttemptExited | float:
        """`grace` is None unless it should stop. Returns its end, or the seconds until the next look."""
        if self.is_behind:
            before, self._allocation = self._allocation, await self._records.allocation(self._id)
            if before is not None and self._allocation is None:
                self._purged_at = time.monotonic()
        if (allocation := self._allocation) is None:
            return self._without_a_record()
        if allocation["ClientStatus"] == "lost" or allocation["NodeID"] not in self._cluster.nodes:
            await self._records.stop_job(self._attempt)
            self._close_logs("the node was lost, with any later output")
            return endings.with_its_node(self._attempt, allocation["NodeName"])
        if has_ended(allocation):
            return await self._finish(allocation)
        if not self._cluster.can_reach(allocation["NodeID"]):
            return WHILE_PRINTING
        try:
            await (self._let_go(allocation) if grace is None else self._stop(allocation, grace))
        except NomadError as error:
            if b"not running" not in error.body:
                raise
        return self._next_look(printed=bool(await self._pull(allocation)))

    def observe(self) -> Observation | None:
        """None unless there is news, since the same total twice would make a busy replica look idle."""
        notes, now, allocation = self._notes, time.monotonic(), self._allocation
        if allocation is None or notes.metered_at is None or notes.status is not None or self._work is None:
            return None
        stale = now - notes.metered_at > METER_STALE_AFTER
        if notes.metered_at < self._observed_at and not stale:
            return None
        self._observed_at, checks = now, tuple(notes.checks)
        notes.checks.clear()
        sidecars = ((task.sidecar, name, task.notes) for name, task in self._tasks.items() if task.sidecar)
        broken = (endings.sidecar_ending(sidecar, allocation, name, theirs) for sidecar, name, theirs in sidecars)
        has_gpu = any(self._work.amount.gpus)  # What it does with one cannot be seen from here.
        return Observation(None if stale else notes.cpu_time, has_gpu, checks, next(filter(None, broken), None))

    def _without_a_record(self) -> AttemptExited | float:
        if self._purged_at is not None:  # Its node is ending it, and nobody will be told when that is done.
            left = self._purged_at + grace_under(self._cluster.policy) + PURGE_MARGIN - time.monotonic()
            if left > 0:
                return left
        self._close_logs(CLEARED_AWAY)
        return endings.forgotten(self._attempt, while_running=self._purged_at is not None)

    def _task(self, name: str, sidecar: str | None) -> _Task:
        context, attempt, health = self._context, self._attempt, self._work and self._work.health
        kept = context.logs.open(attempt, context.cluster.policy.logs.max_size, sidecar)
        bookmark = context.tenancy.logs / str(attempt.job) / f"{attempt.attempt}.{name}.place"
        return _Task(sidecar, Log(name, kept, bookmark), Notes(name, health.timeout if health else 0))

    def _running_tasks(self, allocation: Json) -> list[str]:
        return [name for name in self._tasks if allocation["TaskStates"][name]["State"] == "running"]

    async def _let_go(self, allocation: Json) -> None:
        """A supervisor that is not yet listening misses the signal, so it is sent until it is answered."""
        for name in self._running_tasks(allocation):
            if not self._tasks[name].notes.started:
                await self._records.signal(allocation, name, script.GO)

    async def _stop(self, allocation: Json, grace: float) -> None:
        if not self._asked and MAIN in self._running_tasks(allocation):
            await self._records.signal(allocation, MAIN, script.ASK_TO_STOP)
            self._asked = True
            self.shorten_grace(grace)
        if (late := time.monotonic() - self._kill_at) >= 0:
            for name in self._running_tasks(allocation):
                await self._records.signal(
                    allocation, name, "SIGKILL" if late > SUPERVISOR_PATIENCE else script.KILL_ALL
                )

    async def _pull(self, allocation: Json) -> bool | None:
        """Whether it has printed anything; None if its files are gone."""
        if (files := await Files.of(self._context.api, allocation)) is None:
            return None
        printed = False
        for task in self._tasks.values():
            await task.notes.pull(files)
            printed |= await task.log.pull(files)
        if self._has_old_checks:
            self._has_old_checks = False
            self._notes.checks.clear()
        return printed

    def _next_look(self, *, printed: bool) -> float:
        now = time.monotonic()
        if now - self._read_at < READER_STAYS:
            return WHILE_READ
        if self._kill_at == math.inf and not all(task.notes.started for task in self._tasks.values()):
            return min(WHILE_QUIET, max(WHILE_READ, now - self._began))  # A node that is slow is not hurried.
        usual = OF_A_REPLICA if self._work and self._work.is_replica else WHILE_PRINTING if printed else WHILE_QUIET
        return min(usual, max(WHILE_READ, self._kill_at - now))

    async def _finish(self, allocation: Json) -> AttemptExited | float:
        self._seen_ended = self._seen_ended or time.monotonic()
        if not await self._drain(allocation, waited=time.monotonic() - self._seen_ended):
            return SOON
        if self._cluster.can_reach(allocation["NodeID"]) and not all(task.notes.ended for task in self._tasks.values()):
            with suppress(NomadError):  # Its files may be gone already.
                await self._records.clear_away(allocation)  # No supervisor has ended what it left behind.
        if allocation["DesiredStatus"] != "run":
            await self._records.stop_job(self._attempt)  # Or Nomad would hold room for a replacement.
        listens = bool(self._work and self._work.listen)
        return endings.after_running(self._attempt, allocation, self._notes, asked=self._asked, listens=listens)

    async def _drain(self, allocation: Json, waited: float) -> bool:
        """Whether the logs are as whole as they will be."""
        try:
            if await self._pull(allocation) is None:
                self._close_logs(CLEARED_AWAY)
                return True
        except NomadError:
            if waited < LOG_PATIENCE:
                raise
            self._close_logs(f"the rest of the output could not be copied from {allocation['NodeName']}")
        if all(task.log.is_whole and task.notes.ended for task in self._tasks.values()) or waited > TRAILER_PATIENCE:
            self._close_logs(None)
            return True
        return False

    def _close_logs(self, remark: str | None) -> None:
        for task in self._tasks.values():
            task.log.close(remark)
