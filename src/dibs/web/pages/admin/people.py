"""What the rules come to for one person, and which rule each figure is from."""

from starlette.responses import Response

from dibs.web.api import Refused
from dibs.web.forms import Form
from dibs.web.pages.admin.parts import parts_of
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()


@router.get("/admin/person")
async def person(visit: Visit) -> Response:
    parts, limits, reason = await parts_of(visit), None, None
    if visit.query.text("user"):
        try:
            limits = await visit.api.get("/limits", **visit.query.given("user", "app"))
        except Refused as refused:
            reason = refused.reason
    return visit.page("admin/person.html", parts=parts, limits=limits, form=Form("person", visit.query, reason))
