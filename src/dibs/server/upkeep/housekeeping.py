"""Submitting the policy's housekeeping when it is due. Each period has an idempotency key, so no more is stored."""

import asyncio
from contextlib import suppress
from functools import partial

from dibs.core.admission.requests import resolve_terms
from dibs.core.events import Changes, Submit
from dibs.core.jobs.model import UNFINISHED, JobState
from dibs.core.policy.housekeeping import Chore
from dibs.core.reasons import Refusal
from dibs.core.text.units import MINUTE
from dibs.server.auth.access import Site
from dibs.server.jobs.surroundings import home_of
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.records import Origin

LOOK_AGAIN = MINUTE  # For one that was refused, or whose last run has not finished.


def run_of_this_period(name: str, chore: Chore, owner: str, now: float) -> tuple[str, str]:
    """Its user and idempotency key."""
    return chore.user or owner, f"housekeeping {name} {chore.every:g} {int(now // chore.every)}"


class Housekeeper:
    def __init__(self, writer: Writer, site: Site) -> None:
        self._writer, self._site = writer, site

    async def run(self) -> None:
        writer = self._writer
        while True:
            writer.policy_changed.clear()
            chores, troubles = writer.state.policy.housekeeping, []
            for name, chore in chores.items():
                try:
                    await writer.change(partial(self._submit_if_due, name, chore))
                except Refusal as refusal:
                    troubles.append(f"The housekeeping called {name} cannot run. {refusal.reason.message}")
            writer.housekeeping_troubles = troubles
            waits = [chore.every - writer.clock.now() % chore.every for chore in chores.values()]
            with suppress(TimeoutError):
                await asyncio.wait_for(writer.policy_changed.wait(), min(LOOK_AGAIN, *waits) if waits else None)

    def _submit_if_due(self, name: str, chore: Chore, batch: Batch) -> None:
        state = batch.state
        user, key = run_of_this_period(name, chore, self._site.owner, state.now)
        if batch.submitted_under(user, key) or self._is_unfinished(name, batch):
            return
        if not self._site.runs_work_as(user):
            raise Refusal("invalid", "A shared server runs nothing as root. Give it a `user` in the policy.")
        asked = Changes(housekeeping=True, cpu=chore.cpu, memory=chore.memory, slots=chore.slots)
        if chore.time_limit is not None:
            asked["time_limit"] = chore.time_limit
        terms = resolve_terms(state, batch.meet(user), name, asked)
        origin = Origin(user, chore.command, home_of(user), {}, idempotency_key=key)
        batch.submit(Submit(batch.last_number + 1, user, terms), origin)

    @staticmethod
    def _is_unfinished(name: str, batch: Batch) -> bool:
        """A run on a server that is lost does not count, or backups would stop with it."""
        firsts = (next(iter(each.jobs.values()), None) for each in batch.state.submissions.values())
        runs = (job for job in firsts if job and job.terms.request.place.housekeeping and job.terms.name == name)
        return any(job.state in UNFINISHED - {JobState.UNKNOWN} for job in runs)
