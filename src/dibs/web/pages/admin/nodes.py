"""The nodes that the visitor may drain and resume."""

from starlette.responses import Response

from dibs.core.reasons import Refusal
from dibs.web.pages.admin.parts import parts_of
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()

PAGE = 50


@router.get("/admin/nodes", live=True)
async def nodes(visit: Visit) -> Response:
    parts, skip, filters = await parts_of(visit), visit.query.number("skip"), visit.query.given("name", "state", "pool")
    own = [each["name"] for each in parts["pools"]]
    if not parts["whole_site"] and not own:
        raise Refusal("forbidden", "Nodes are for those who administer the site or a pool.")
    if not parts["whole_site"] and filters.get("pool") not in own:
        filters["pool"] = own[0]
    found = await visit.api.get("/occupancy", skip=skip, limit=PAGE, holders=0, users=0, **filters)
    pools = list(found["totals"]["pools"]) if parts["whole_site"] else own
    return visit.page("admin/nodes.html", parts=parts, found=found, pools=pools, filters=filters, page_size=PAGE)
