"""The site's recent history as JSON. A shared server can open no second connection, so the writer's is borrowed."""

import asyncio
import json
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from dibs.core.accounting.metering import day_of
from dibs.core.accounting.periods import LONGEST_PERIOD
from dibs.server.auth.people import unix_groups_of
from dibs.server.writer.loop import Writer
from dibs.store.jobs.past import Past
from dibs.store.jobs.past_records import Setting, node_record
from dibs.store.tables import daily_use

REST = 2  # After each step of reading, the scheduler has the thread for this many times as long.


class Recent(NamedTuple):
    setting: Setting
    pages: list[str]  # Encoded one by one, since all at once would hold the thread.
    users: set[str]

    def pieces(self) -> Iterator[str]:
        """Of a `History`."""
        yield json.dumps(self.setting).removesuffix("}") + ',"submissions":['
        yield from (("," if index else "") + page for index, page in enumerate(self.pages))
        yield "]}"


async def read_recent(writer: Writer, period: float, most_jobs: int) -> Recent:
    now, stored, policy = writer.clock.now(), writer.store.policy(), writer.state.policy
    past, pages, users = Past(writer.store, max(0, now - period), now, most_jobs), [], set[str]()
    began = time.monotonic()
    for page in past.pages():
        if page:
            pages.append(json.dumps(page, separators=(",", ":"))[1:-1])
            users.update(record["user"] for record in page)
        await asyncio.sleep(REST * (time.monotonic() - began))
        began = time.monotonic()
    spent = await _spent_until(writer, day_of(past.since))
    users.update(spent)

    def groups_of(people: Collection[str]) -> dict[str, list[str]]:
        """Unix groups too where today's policy names none, since the one that is tried may."""
        return {
            user: sorted(writer.directory.outside_groups_of(policy, user) | unix_groups_of(user)) for user in people
        }

    nodes = (node.spec for name, node in writer.state.nodes.items() if name not in writer.state.leaving)
    setting = Setting(
        since=past.since,
        until=now,
        is_shortened=past.is_shortened,
        unread=past.unread,
        policy=stored.text if stored else "",
        nodes=[node_record(spec) for spec in nodes if spec.cpu],
        outside_groups=await asyncio.to_thread(groups_of, users),
        spent=spent,
    )
    return Recent(setting, pages, users)


async def _spent_until(writer: Writer, last_day: int) -> dict[str, dict[str, dict[str, int]]]:
    spent: dict[str, dict[str, dict[str, int]]] = {}
    for day in range(last_day - LONGEST_PERIOD, last_day + 1):
        for row in writer.store.read(daily_use.summed(range(day, day + 1), "user")):
            spent.setdefault(row["user"], {})[str(day)] = {"cpu": row["cpu"], "gpu": row["gpu"]}
        await asyncio.sleep(0)
    return spent
