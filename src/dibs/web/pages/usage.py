"""What has been used, what is left of one's quotas and budgets, and what to ask for."""

from starlette.responses import Response

from dibs.core.text.spreadsheets import usage_csv
from dibs.web.api import Refused
from dibs.web.charts.days import colours_in, days_of
from dibs.web.forms import Form
from dibs.web.routing import Router
from dibs.web.visit import Visit

FIGURES = {"cpu_hours": "CPU-hours", "gpu_hours": "GPU-hours", "memory_gib_hours": "GiB-hours"}
ROWS_ON_A_PAGE = 25

router = Router()


@router.get("/usage")
async def usage(visit: Visit) -> Response:
    figure = chosen if (chosen := visit.query.text("figure")) in FIGURES else "cpu_hours"
    asked, period = {"daily": figure, **visit.query.given("by")}, Form("period")
    try:
        report = await visit.api.get("/usage", **asked, **visit.query.given("since", "until"))
    except Refused as refused:
        report, period = await visit.api.get("/usage", **asked), Form("period", visit.query, refused.reason)
    return visit.page(
        "usage/usage.html",
        report=report,
        period=period,
        figure=figure,
        figures=FIGURES,
        days=days_of(report),
        colours=colours_in(report),
        rows=sorted(report["rows"], key=lambda row: -row[figure]),
        skip=visit.query.number("skip"),
        page_size=ROWS_ON_A_PAGE,
    )


@router.get("/usage.csv")
async def download(visit: Visit) -> Response:
    report = await visit.api.get("/usage", **visit.query.given("by", "since", "until"))
    name = f"usage-by-{report['by']}-{report['since']}-to-{report['until']}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(usage_csv(report).encode(errors="replace"), headers=headers, media_type="text/csv")
