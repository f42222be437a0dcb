"""The usage report: what was held, how the caller's quotas and budgets stand, and what to ask for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from enum import StrEnum
from typing import Any

from dibs.core.advice import advise
from dibs.core.metering import TICKS_AN_HOUR, day_of, open_stretch
from dibs.core.periods import format_day
from dibs.core.reasons import Refusal
from dibs.core.scheduling.budgets import balances, budget_json
from dibs.core.scheduling.quotas import quota_json
from dibs.core.terms import figure_in_json
from dibs.core.units import GIB, WHOLE, parse_duration
from dibs.server.access import Caller
from dibs.server.engine import Engine
from dibs.store import daily_use
from dibs.store.runs import measured_runs

USUAL_DAYS = 30
_FIRST_DAY = date(1970, 1, 1)

Json = dict[str, Any]


class By(StrEnum):
    USER = "user"
    GROUP = "group"
    APP = "app"


async def report(engine: Engine, caller: Caller, by: By, since: str | None, until: str | None) -> Json:
    days, user = days_between(since, until, engine.clock.now()), caller.user
    if engine.directory.outside_groups_of(engine.state.policy, user) != engine.state.outside_groups.get(
        user, frozenset()
    ):
        await engine.change(lambda batch: batch.meet(user))
    state = engine.state
    state.advance(engine.clock.now())
    return {
        "by": by,
        "since": format_day(days[0]),
        "until": format_day(days[-1]),
        "rows": _rows(engine, by, days),
        "quotas": [
            quota_json(account, resource, state.ledger.of_account(account.key))
            for account in state.accounts_of(user).capped
            for resource in account.quota
        ],
        "budgets": list(map(budget_json, balances(state, user))),
        "advice": list(_advice(engine, caller, days)),
    }


def days_between(since: str | None, until: str | None, now: float) -> range:
    """Both ends are included."""
    last = day_of(now) if until is None else _parse_day("until", until, now)
    first = max(0, last + 1 - USUAL_DAYS) if since is None else _parse_day("since", since, now)
    if first > last:
        message = f"The report would begin on {format_day(first)}, after it ends on {format_day(last)} (UTC). "
        raise Refusal("invalid", message + "Give an earlier `since` or a later `until`.")
    return range(first, last + 1)


def _parse_day(name: str, text: str, now: float) -> int:
    try:
        if match := re.fullmatch(r"([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})", text.strip()):
            return max(0, (date(*map(int, match.groups())) - _FIRST_DAY).days)
        return max(0, day_of(now - parse_duration(text, allow_zero=True)))
    except ValueError:
        message = f"{name}: {text!r} is neither a date nor a time ago. Write it like {format_day(day_of(now))} or 7d."
        raise Refusal("invalid", message) from None


def _rows(engine: Engine, by: By, days: range) -> list[Json]:
    state, column = engine.state, "app" if by is By.APP else "user"
    live = (job for node in state.nodes.values() for job in node.tenants.values())
    running = daily_use.rows_from(open_stretch(job, state.ledger.of_job(job), state.now) for job in live)
    rows = [dict(row) for row in engine.store.read(daily_use.summed(days, column))]
    rows += (row for row in running if row["day"] in days)
    sums: dict[str, Json] = defaultdict(lambda: dict.fromkeys(daily_use.AMOUNTS, 0))
    for row in rows:
        for name in _groups_of(engine, row["user"]) if by is By.GROUP else [row[column]]:
            for amount in daily_use.AMOUNTS:
                sums[name][amount] += row[amount]
    return [_row_view(name, sums[name]) for name in sorted(sums, key=lambda name: (-sums[name]["cpu"], name))]


def _groups_of(engine: Engine, user: str) -> tuple[str, ...]:
    return engine.person(user).groups or ("",)


def _row_view(name: str, sums: Json) -> Json:
    return {
        "name": name or None,
        "jobs": sums["jobs"],
        "cpu_hours": round(sums["cpu"] / WHOLE / TICKS_AN_HOUR, 6),
        "gpu_hours": round(sums["gpu"] / WHOLE / TICKS_AN_HOUR, 6),
        "memory_gib_hours": round(sums["memory"] / GIB / TICKS_AN_HOUR, 6),
        "cpu_time": round(sums["cpu_time"], 3),
    }


def _advice(engine: Engine, caller: Caller, days: range) -> Iterator[Json]:
    kinds = measured_runs(engine.store, days, None if caller.is_admin else caller.user)
    for (name, user), runs in sorted(kinds.items(), key=lambda item: (item[0].name, item[0].user or "")):
        for advice in advise(name if user in (None, caller.user) else f"{user}'s {name}", runs):
            figures = {
                key: figure_in_json(advice.resource, getattr(advice, key)) for key in ("asked", "used", "advised")
            }
            yield {"name": name, "user": user, **advice._asdict(), **figures}
