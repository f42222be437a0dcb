"""Routes under /usage."""

from typing import Annotated

from fastapi import Query, Response
from typing_extensions import TypedDict

from dibs.documents.fields import one_of
from dibs.server.api.call import Call
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.usage.report import report
from dibs.server.usage.totals import By, Hours

router = router_for("usage", "/usage")


class UsageRowView(TypedDict):
    """The hours are of what was reserved; `cpu_time` is measured, in seconds. `name` is null for no group or no app."""

    name: str | None
    jobs: int
    cpu_hours: float
    gpu_hours: float
    memory_gib_hours: float
    cpu_time: float


class DayView(TypedDict):
    day: str
    hours: list[float]
    others: float


class DailyView(TypedDict):
    """A day's `hours` go with `names`, the few that used most; `others` is for the rest. Idle days are left out."""

    names: list[str | None]
    days: list[DayView]


class QuotaView(TypedDict):
    """`group` is null for the caller's own."""

    group: str | None
    resource: str
    limit: float
    in_use: float
    rule: str


class BudgetView(TypedDict):
    """`until` is when the period ends; null for a budget of 0."""

    group: str | None
    resource: str
    hours: float
    spent: float
    per: str
    until: float | None
    rule: str


class AdviceView(TypedDict):
    """About an app, when `user` is null; otherwise about that user's jobs of one name."""

    name: str
    user: str | None
    resource: str
    asked: float
    used: float
    advised: float
    runs: int
    message: str


class UsageView(TypedDict):
    by: str
    since: str
    until: str
    rows: list[UsageRowView]
    daily: DailyView | None
    quotas: list[QuotaView]
    budgets: list[BudgetView]
    advice: list[AdviceView]


@router.get("", response_model=UsageView)
async def report_usage(
    call: Call,
    by: Annotated[By, one_of(By), Query()] = By.USER,
    since: Annotated[str | None, Query(description="A day in UTC, or a time ago such as 7d. Default: 30 days.")] = None,
    until: Annotated[str | None, Query(description="The last day to count. Default: today.")] = None,
    daily: Annotated[Hours | None, one_of(Hours), Query(description="A figure to give day by day too.")] = None,
) -> Response:
    """Everyone's totals, the caller's quotas and budgets, and advice on their jobs (an administrator's: on all)."""
    return reply(await report(call.writer, call.caller, by, since, until, daily))
