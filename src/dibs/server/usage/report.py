"""The usage report: what was held, how the caller's quotas and budgets stand, and what to ask for."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from dibs.core.accounting.metering import day_of
from dibs.core.accounting.periods import format_day
from dibs.core.admission.terms import figure_in_json
from dibs.core.explaining.advice import advise
from dibs.core.reasons import Refusal
from dibs.core.scheduling.budgets import balances, budget_json
from dibs.core.scheduling.quotas import quota_json
from dibs.core.text.units import parse_duration
from dibs.server.auth.access import Caller
from dibs.server.usage.totals import By, Hours, Use
from dibs.server.writer.loop import Writer
from dibs.store.jobs.runs import measured_runs

USUAL_DAYS = 30
_FIRST_DAY = date(1970, 1, 1)

Json = dict[str, Any]


async def report(
    writer: Writer, caller: Caller, by: By, since: str | None, until: str | None, daily: Hours | None
) -> Json:
    days, user = days_between(since, until, writer.clock.now()), caller.user
    if writer.directory.outside_groups_of(writer.state.policy, user) != writer.state.outside_groups.get(
        user, frozenset()
    ):
        await writer.change(lambda batch: batch.meet(user))
    state = writer.state
    state.advance(writer.clock.now())
    use = Use(writer, by, days)
    return {
        "by": by,
        "since": format_day(days[0]),
        "until": format_day(days[-1]),
        "rows": use.rows(),
        "daily": daily and use.daily(daily),
        "quotas": [
            quota_json(account, resource, state.ledger.of_account(account.key))
            for account in state.accounts_of(user).capped
            for resource in account.quota
        ],
        "budgets": list(map(budget_json, balances(state, user))),
        "advice": list(_advice(writer, caller, days)),
    }


def days_between(since: str | None, until: str | None, now: float) -> range:
    """Both ends are included."""
    last = day_of(now) if until is None else _parse_day("until", until, now)
    first = max(0, last + 1 - USUAL_DAYS) if since is None else _parse_day("since", since, now)
    if first > last:
        message = f"The report would begin on {format_day(first)}, after it ends on {format_day(last)} (UTC). "
        raise Refusal("invalid", message + "Begin earlier, or end later.", setting="since")
    return range(first, last + 1)


def _parse_day(name: str, text: str, now: float) -> int:
    try:
        if match := re.fullmatch(r"([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})", text.strip()):
            return max(0, (date(*map(int, match.groups())) - _FIRST_DAY).days)
        return max(0, day_of(now - parse_duration(text, allow_zero=True)))
    except ValueError:
        message = f"{name}: {text!r} is neither a date nor a time ago. Write it like {format_day(day_of(now))} or 7d."
        raise Refusal("invalid", message, setting=name) from None


def _advice(writer: Writer, caller: Caller, days: range) -> Iterator[Json]:
    kinds = measured_runs(writer.store, days, None if caller.is_admin else caller.user)
    for (name, user), runs in sorted(kinds.items(), key=lambda item: (item[0].name, item[0].user or "")):
        for advice in advise(name if user in (None, caller.user) else f"{user}'s {name}", runs):
            figures = {
                key: figure_in_json(advice.resource, getattr(advice, key)) for key in ("asked", "used", "advised")
            }
            yield {"name": name, "user": user, **advice._asdict(), **figures}
