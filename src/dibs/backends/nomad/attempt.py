"""One attempt that this server controls. Each look starts from what Nomad has, so any can fail and be repeated."""

import asyncio
import logging
from contextlib import suppress

from dibs.backends.contract import Work
from dibs.backends.engines.redacting import redacted, redacted_report
from dibs.backends.nomad import endings
from dibs.backends.nomad.api import NomadError, NotLetIn
from dibs.backends.nomad.records import Verdict
from dibs.backends.nomad.running import Run
from dibs.backends.nomad.starting import Context, Start
from dibs.core.events import AttemptExited, AttemptNoted, Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Wanted
from dibs.core.reasons import Reason

WHILE_STARTING, AFTER_A_FAILURE = 3.0, 1.0  # News of its allocation cuts these short.

log = logging.getLogger(__name__)


class Attempt:
    def __init__(self, context: Context, attempt: AttemptId, work: Work | None) -> None:
        self._context, self._id, self._work = context, attempt, work
        self._start = None if work is None else Start(context._replace(report=self.report), attempt, work)
        self._verdict: Verdict | None = None
        self._has_looked = self._was_refused = False
        self._grace: float | None = None  # Set by an order to stop.
        self._orders = 0
        self._news: object = None
        self._woken = asyncio.Event()
        self.caught_up = asyncio.Event()
        self.run: Run | None = None

    def obey(self, order: Order) -> None:
        if order.wanted is Wanted.STOP:
            self._grace = order.grace
            if self.run is not None:
                self.run.shorten_grace(order.grace)
        self._orders += 1
        self.caught_up.clear()
        self._woken.set()

    def report(self, report: Report) -> None:
        self._context.report(redacted_report(report, self._work))

    def hear_news(self) -> None:
        if self.run is not None:
            if self.run.is_behind:
                self._woken.set()
            return
        cluster, gang = self._context.cluster, [rank.attempt for rank in self._work.gang] if self._work else ()
        versions = [each["ModifyIndex"] for peer in gang or [self._id] for each in cluster.ours.get(peer, ())]
        if (news := (cluster.is_known, versions)) != self._news:
            self._news = news
            self._woken.set()

    def note_reader(self) -> None:
        if self.run is not None and self.run.note_reader():
            self._woken.set()

    async def see_through(self) -> AttemptExited:
        while True:
            orders = self._orders
            self._woken.clear()
            if isinstance(outcome := await self._look(), AttemptExited):
                return outcome
            if orders == self._orders:
                self.caught_up.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(outcome):
                    await self._woken.wait()

    async def _look(self) -> AttemptExited | float:
        try:
            return await self._advance() if self._context.cluster.is_known else AFTER_A_FAILURE
        except NotLetIn as error:
            if not self._was_refused:
                self._was_refused = True
                log.warning("%s", redacted(str(error), self._work))
                self.report(AttemptNoted(*self._id, Reason("forbidden", str(error))))
        except NomadError as error:
            log.debug("Job %s: %s", self._id.job, redacted(str(error), self._work))
        except Exception:
            log.exception("Job %s could not be looked at.", self._id.job)
        return AFTER_A_FAILURE

    async def _advance(self) -> AttemptExited | float:
        if (verdict := self._verdict or await self._reach_verdict()) is None:
            return WHILE_STARTING
        if not verdict.allocation:
            await self._context.records.stop_job(self._id)
            return endings.never_ran(self._id, verdict)
        if self.run is None:
            seen = self._start and self._start.allocation
            known = seen if seen and seen["ID"] == verdict.allocation else None
            self.run = Run(self._context, self._id, self._work, verdict.allocation, known)
            if self._start is not None:
                self._start.announce_running()
        while isinstance(outcome := await self.run.advance(self._grace), float) and self.run.is_ending:
            await asyncio.sleep(outcome)  # Its last output is on the way, and `catch_up` waits for the exit.
        return outcome

    async def _reach_verdict(self) -> Verdict | None:
        records = self._context.records
        if not self._has_looked:
            self._verdict, self._has_looked = await records.verdict(self._id), True
        if self._verdict is None:
            proposed = await self._start.advance() if self._start and self._grace is None else None
            if self._grace is not None:
                proposed = Verdict()
            if proposed is not None:
                self._verdict = await records.decide(self._id, proposed)
                self._context.cluster.verdicts.add(self._id)
        return self._verdict
