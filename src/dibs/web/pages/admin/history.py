"""The policy's versions, and rolling back to one."""

import asyncio

from starlette.responses import Response

from dibs.core.policy.people import GROUP
from dibs.core.reasons import Refusal
from dibs.web.api import Json
from dibs.web.pages.admin.diffs import diff_between
from dibs.web.pages.admin.parts import parts_of, text_of_version
from dibs.web.pages.admin.review import Proposal, review_or_apply
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()

PAGE = 50


@router.get("/admin/history")
async def history(visit: Visit) -> Response:
    parts, skip = await parts_of(visit), visit.query.number("skip")
    newest = parts["version"] - skip
    after = max(0, newest - PAGE)
    versions = await visit.api.get("/policy/history", after=after, limit=newest - after) if newest > 0 else []
    return visit.page("admin/history.html", parts=parts, versions=versions[::-1], page_size=PAGE)


@router.get("/admin/history/{number:number}")
async def show_version(visit: Visit, number: int) -> Response:
    parts = await parts_of(visit)
    if not 0 < number <= parts["version"]:
        raise Refusal("not_found", f"There is no version {number} of the policy.")
    since = await visit.api.get("/policy/history", after=number - 1, limit=1 if parts["whole_site"] else None)
    before, text = await text_of_version(visit, number - 1), await text_of_version(visit, number)
    is_latest = number == parts["version"]
    return visit.page(
        "admin/version.html",
        parts=parts,
        version=since[0],
        text=text,
        diff=await asyncio.to_thread(diff_between, before, text),
        target=number - is_latest,
        offers_rollback=_are_all_in(parts, since if is_latest else since[1:]),
    )


def _are_all_in(parts: Json, versions: Json) -> bool:
    """Only whether the button is worth showing. The API decides."""
    groups, pools = ([each["name"] for each in parts[kind]] for kind in ("groups", "pools"))
    own = {part for name in groups for part in (f"groups.{name}", f"rules for {GROUP}{name}")}
    own |= {f"pools.{name}" for name in pools}
    return parts["whole_site"] or all(own.issuperset(each["changes"]) for each in versions)


@router.post("/admin/rollback/{number:number}")
async def roll_back(visit: Visit, number: int) -> Response:
    async def propose(_: Json) -> Proposal:
        return Proposal(number)

    title = f"Roll back to version {number}" if number else "Roll back to no policy"
    return await review_or_apply(visit, propose, title=title, then="/admin/history")
