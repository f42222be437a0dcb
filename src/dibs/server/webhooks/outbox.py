"""Owing a call for each job that ends, in the same commit as its end."""

import asyncio
import json
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import FINISHED, Submission
from dibs.core.policy.webhooks import receiver_of
from dibs.core.state.model import State
from dibs.server.auth.access import Caller
from dibs.server.jobs import reading
from dibs.server.writer.batch import Batch
from dibs.store.jobs import listings
from dibs.store.jobs.listings import Entry
from dibs.store.store import Store
from dibs.store.tables import deliveries
from dibs.store.tables.deliveries import Delivery

READ_AT_ONCE = 1000

_THE_SITE = Caller("", is_admin=True)


class Outbox:
    """Only the store can sum up an array, so a call gets its body in the next commit, before a retry could show."""

    def __init__(self, store: Store) -> None:
        self.receivers = deliveries.receivers(store)  # All that may be owed a call.
        self.may_lack_bodies = bool(self.receivers)
        self.changed = asyncio.Event()

    def before_commit(self, batch: Batch) -> None:
        if self.may_lack_bodies:
            self._fill_in(batch)
        for submission in _ended_in(batch):
            user = next(iter(submission.jobs.values())).user
            own = [(user, submission.webhook)] if submission.webhook else []
            for asker, url in (*own, *((None, url) for url in batch.state.policy.webhooks.every_job)):
                call_id, receiver = f"msg_{secrets.token_hex(16)}", receiver_of(url)
                batch.write(
                    deliveries.adding(Delivery(call_id, submission.number, asker, url, receiver, batch.state.now))
                )
                self.receivers.add(receiver)
                self.may_lack_bodies = True
                self.changed.set()

    def _fill_in(self, batch: Batch) -> None:
        blank = deliveries.without_a_body(batch.store)
        for first in range(0, len(blank), READ_AT_ONCE):
            some = blank[first : first + READ_AT_ONCE]
            entries = listings.entries(batch.store, [JobId(each.number) for each in some])
            for each in some:
                batch.write(deliveries.filling_in(each, _body(batch.state, each, entries[JobId(each.number)])))
        self.may_lack_bodies = bool(blank)  # This commit may yet fail.
        self.changed.set()


def _ended_in(batch: Batch) -> Iterator[Submission]:
    submissions, for_all = batch.state.submissions, batch.state.policy.webhooks.every_job
    for number in {event.job.number for event in batch.additions.timeline if event.kind in FINISHED}:
        submission = submissions[number]
        if (submission.webhook or for_all) and submission.service is None and submission.finished:
            yield submission


def _body(state: State, delivery: Delivery, entry: Entry) -> str:
    job = reading.as_stored(state, Caller(delivery.user) if delivery.user else _THE_SITE, entry)
    ended = datetime.fromtimestamp(job["finished"] or delivery.due, UTC).isoformat()
    return json.dumps({"type": "job.ended", "timestamp": ended, "data": job}, separators=(",", ":"))
