"""Pools: how much of a node one job may take in each."""

import re
from fractions import Fraction
from functools import partial

from starlette.responses import Response

from dibs.documents.yaml.edits import Keyword
from dibs.web.api import Json
from dibs.web.pages.admin.figures import changed_fields, patch_of
from dibs.web.pages.admin.parts import own_entry, parts_of
from dibs.web.pages.admin.review import Proposal, at_fields, patched_text, review_or_apply
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()


def _as_typed(share: float) -> str:
    """25%, but 1/3."""
    exact = Fraction(share).limit_denominator(10**6)
    return f"{float(exact * 100):g}%" if (exact * 10**4).denominator == 1 else str(exact)


@router.get("/admin/pools")
async def pools(visit: Visit) -> Response:
    parts, totals = await parts_of(visit), (await visit.api.get("/occupancy", limit=0, users=0))["totals"]
    return visit.page("admin/pools.html", parts=parts, node_counts=totals["pools"], share=_as_typed)


@router.post("/admin/pools")
async def change_pool(visit: Visit) -> Response:
    name = visit.form.text("pool")
    title = f"Change pool {name}"
    return await review_or_apply(visit, partial(_changing, visit, name), title=title, then="/admin/pools")


async def _changing(visit: Visit, name: str, parts: Json) -> Proposal:
    was = {"max_node_share": _as_typed(own_entry(parts, "pool", name)["max_node_share"])}
    changes = patch_of(changed_fields(was, visit.form))
    text = await patched_text(visit, parts["version"], {Keyword("pools"): {name: changes}} if changes else {})
    return Proposal(text, place=partial(at_fields, under=rf"pools\.{re.escape(name)}", otherwise="max_node_share"))
