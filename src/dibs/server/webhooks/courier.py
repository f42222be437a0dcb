"""Making the calls that are owed, a few at once for each receiver, until they are taken or given up."""

import asyncio
import json
import math
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any

from dibs.core.events import TimelineEvent
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import JobState
from dibs.core.reasons import Reason, Refusal
from dibs.core.text.units import DAY, format_duration
from dibs.server.metrics.counts import Fate
from dibs.server.webhooks.outbox import Outbox
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import LONGEST_SLEEP, Writer
from dibs.store.database import Unreachable
from dibs.store.tables import deliveries
from dibs.store.tables.deliveries import Delivery

AT_ONCE = 16  # For each receiver. The policy bounds how many of those there are.
PAUSES = (1, 5, 20, 60, 300, 1200, 3600, 4 * 3600, 12 * 3600)
TOO_OLD = DAY  # Or a receiver that hangs would be owed ever more.
PAUSE_AFTER_FAILURE = 5  # Of the database.


def fate_of(status: int | None, tries_before: int, age: float) -> Fate:
    if status is not None and 200 <= status < 300:
        return Fate.DELIVERED
    is_last = status == HTTPStatus.GONE or tries_before >= len(PAUSES) or age > TOO_OLD
    return Fate.ABANDONED if is_last else Fate.FAILED


class Courier:
    def __init__(self, writer: Writer, start: Callable[[Coroutine[Any, Any, None]], None]) -> None:
        self._writer, self._start, self._outbox = writer, start, Outbox(writer.store)
        self._under_way: dict[str, set[str]] = defaultdict(set)
        writer.before_commit.append(self._outbox.before_commit)

    async def run(self) -> None:
        outbox = self._outbox
        while True:
            outbox.changed.clear()
            try:
                if outbox.may_lack_bodies:
                    await self._writer.change(lambda batch: None)
                pause = min(map(self._start_those_due, list(outbox.receivers)), default=None)
            except (Refusal, Unreachable):
                await asyncio.sleep(PAUSE_AFTER_FAILURE)
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(outbox.changed.wait(), pause and min(pause, LONGEST_SLEEP))

    def _start_those_due(self, receiver: str) -> float:
        """Returns the seconds until another falls due."""
        under_way, now = self._under_way[receiver], self._writer.clock.now()
        upcoming = deliveries.next_for(self._writer.store, receiver, AT_ONCE - len(under_way), besides=under_way)
        if not upcoming and not under_way:
            self._outbox.receivers.remove(receiver)
        for delivery in upcoming:
            if delivery.due > now:
                return delivery.due - now
            if delivery.body is not None:
                under_way.add(delivery.id)
                self._start(self._see_to(delivery, delivery.body))
        return math.inf

    async def _see_to(self, delivery: Delivery, body: str) -> None:
        try:
            await self._try(delivery, body)
        except (Refusal, Unreachable):
            await asyncio.sleep(PAUSE_AFTER_FAILURE)  # Its row is as it was, so it will be called again.
        self._under_way[delivery.receiver].remove(delivery.id)
        self._outbox.changed.set()

    async def _try(self, delivery: Delivery, body: str) -> None:
        from dibs.server.webhooks.calling import Answer, call  # Most servers never need an HTTP client.

        writer, job = self._writer, json.loads(body)["data"]
        webhooks = writer.state.policy.webhooks
        if webhooks.allows(delivery.url) if delivery.user else delivery.url in webhooks.every_job:
            secret = deliveries.secret(writer.store, delivery.user, delivery.receiver)
            answer = await call(delivery.url, delivery.id, body, secret)
            fate = fate_of(answer.status, delivery.tries, writer.clock.now() - job["finished"])
        else:
            answer, fate = Answer(None, "is no longer allowed by the policy"), Fate.ABANDONED
        reason = _reason(delivery, fate, answer.words, answer.status)
        await writer.change(partial(_record, delivery, fate, reason, JobState(job["state"])))
        writer.counts.webhook_tries[fate] += 1


def _reason(delivery: Delivery, fate: Fate, words: str, status: int | None) -> Reason:
    whose = "Its" if delivery.user else "The site's"
    message = f"{whose} webhook {words}."
    if fate is Fate.FAILED:
        message += f" It will be called again in {format_duration(PAUSES[delivery.tries])}."
    elif fate is Fate.ABANDONED:
        message += " The call has been given up."
    return Reason(f"webhook_{fate}", message, {"id": delivery.id, "try": delivery.tries + 1, "status": status})


def _record(delivery: Delivery, fate: Fate, reason: Reason, ended_as: JobState, batch: Batch) -> None:
    now, job_id = batch.state.now, JobId(delivery.number)
    if fate is Fate.FAILED:
        batch.write(deliveries.putting_off(delivery, until=now + PAUSES[delivery.tries]))
    else:
        batch.write(deliveries.removing(delivery))
    retried = batch.state.job(job_id)
    batch.additions.timeline.append(
        TimelineEvent(job_id, now, "webhook", retried.state if retried else ended_as, reason)
    )
