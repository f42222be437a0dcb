"""Removing the jobs and logs that the policy no longer keeps, a little at a time."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress

from dibs.core.jobs.ids import JobId
from dibs.core.policy.model import Retention
from dibs.core.reasons import Refusal
from dibs.core.state.model import State
from dibs.core.text.units import HOUR
from dibs.server.auth.access import Site
from dibs.server.upkeep.housekeeping import run_of_this_period
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.jobs import pruning
from dibs.store.jobs.pruning import Candidate

EVERY = HOUR
JOBS_AT_ONCE = 200
REST = 3  # After each step it leaves the writer alone for so many times as long.

log = logging.getLogger(__name__)


class Sweep:
    """One walk through the submissions, oldest first. An array goes once all its tasks are old, and a replica alone."""

    def __init__(self, ended_before: float, owner: str) -> None:
        self._ended_before, self._owner = ended_before, owner
        self._passed = 0
        self.is_done = False

    def step(self, batch: Batch) -> None:
        """Nothing else may be added to the batch after this, or it could name what is being removed."""
        found = pruning.candidates(batch.store, self._passed, JOBS_AT_ONCE)
        self.is_done = not found
        needed = self._needed(batch, [each.number for each in found])
        whole: list[int] = []
        room = JOBS_AT_ONCE
        for each in found:
            if not each.is_revision and (each.submitted or 0) >= self._ended_before:
                self.is_done = True
                break
            may_go = each.number not in needed and not each.is_present_revision and each.ended < self._ended_before
            if each.is_revision or (may_go and each.counts and each.nodes == 1):
                room -= self._thin_out(batch, each, room)
                if room <= 0:
                    break
            self._passed = each.number
            if may_go:
                whole.append(each.number)
                room -= each.nodes or 1
                if room <= 0:
                    break
        if whole:
            batch.store.forget_origins()
            batch.additions.others += pruning.removing(batch.store, whole)

    def _needed(self, batch: Batch, among: list[int]) -> set[int]:
        """What has work left or is part of this batch, and whatever that still refers to."""
        in_memory = batch.state.submissions
        return {
            *(number for number in among if number in in_memory),
            *(other.number for each in in_memory.values() if each.after for other, _ in each.after),
            *pruning.with_calls_owed(batch.store, among),
            *(
                run[0]
                for name, chore in batch.state.policy.housekeeping.items()
                if (run := batch.submitted_under(*run_of_this_period(name, chore, self._owner, batch.state.now)))
            ),
        }

    def _thin_out(self, batch: Batch, whole: Candidate, most: int) -> int:
        """Returns how many it has taken."""
        tasks = pruning.spare_tasks(batch.store, whole.number, self._ended_before, most)
        if tasks := [task for task in tasks if batch.state.job(JobId(whole.number, task)) is None]:
            batch.additions.others += pruning.removing_tasks(whole.number, tasks)
        room = most - len(tasks) if whole.is_revision else 0
        if notes := room and pruning.spare_notes(batch.store, whole.number, self._ended_before, room):
            batch.write(pruning.removing_notes(notes))
            return len(tasks) + len(notes)
        return len(tasks)


class Pruner:
    def __init__(self, writer: Writer, site: Site) -> None:
        """To be made after whatever else adds to a batch before its commit."""
        self._writer, self._site = writer, site
        self._due: tuple[Batch, Sweep] | None = None
        self._policy_changed = asyncio.Event()
        writer.before_commit.append(self._before_commit)

    async def run(self) -> None:
        writer = self._writer
        while True:
            retention = writer.state.policy.retention
            try:
                await self._remove_logs(retention)
                await self._remove_jobs(retention)
            except Refusal as refusal:
                log.warning("Old jobs and logs stay for now. %s", refusal.reason.message)
            with suppress(TimeoutError):
                async with asyncio.timeout(EVERY):
                    while writer.state.policy.retention == retention:
                        await self._policy_changed.wait()
                        self._policy_changed.clear()

    async def _remove_logs(self, retention: Retention) -> None:
        writer = self._writer
        if (age := retention.of_logs) is None:
            return
        await writer.change(lambda batch: batch.write(pruning.marking("logs", int(batch.state.now - age))))
        for controller in list(writer.fleet.controllers.values()):
            with suppress(Refusal):  # It is away, and has its turn in a later round.
                await controller.remove_logs(age, list(_still_logging(writer.state)))

    async def _remove_jobs(self, retention: Retention) -> None:
        writer = self._writer
        if retention.jobs is None:
            return
        sweep = Sweep(writer.clock.now() - retention.jobs, self._site.owner)

        def ask_for_a_step(batch: Batch) -> None:
            self._due = batch, sweep

        while not sweep.is_done and writer.state.policy.retention == retention:
            began = time.monotonic()
            await writer.change(ask_for_a_step)
            await asyncio.sleep(REST * (time.monotonic() - began))

    def _before_commit(self, batch: Batch) -> None:
        due, self._due = self._due, None
        if batch.state.policy is not batch.policy_before:
            self._policy_changed.set()
        elif due is not None and due[0] is batch:
            due[1].step(batch)


def _still_logging(state: State) -> Iterator[str]:
    """An array's logs stay until it ends. A service may never end, so each replica counts alone."""
    for number, submission in state.submissions.items():
        if submission.service is None:
            yield str(number)
        else:
            yield from (str(job.id) for job in submission.jobs.values())
