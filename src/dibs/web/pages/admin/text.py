"""The whole policy as text."""

import asyncio
import re
from functools import partial

from starlette.responses import Response

from dibs.core.reasons import Reason
from dibs.web.api import Json
from dibs.web.forms import Typed
from dibs.web.pages.admin.diffs import merged
from dibs.web.pages.admin.parts import parts_of, text_of_version
from dibs.web.pages.admin.review import SOURCE, Proposal, review_or_apply
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()

_CLASH = "You and they changed some of the same lines. Applying puts yours in the place of theirs."


@router.get("/admin/policy")
async def policy_text(visit: Visit) -> Response:
    parts, form = await parts_of(visit), visit.form_named("policy")
    text = form.typed.raw("text") if form.typed else await text_of_version(visit, parts["version"])
    problems = [_line_and_message(line) for error in form.take_other_errors() for line in error.split("\n")]
    return visit.page("admin/policy.html", parts=parts, form=form, text=text, problems=problems)


def _line_and_message(problem: str) -> tuple[int | None, str]:
    found = re.fullmatch(rf"{SOURCE}:([0-9]+): (.*)", problem)
    return (int(found[1]), found[2]) if found else (None, problem)


@router.post("/admin/policy")
async def change_text(visit: Visit) -> Response:
    return await review_or_apply(visit, partial(_proposal, visit), title="Change the text", then="/admin/policy")


async def _proposal(visit: Visit, parts: Json) -> Proposal:
    text, based_on, clashed = visit.form.raw("text"), visit.form.number("_based_on"), False
    latest = await text_of_version(visit, parts["version"])
    if based_on != parts["version"]:
        base, theirs = (each.replace("\r\n", "\n") for each in (await text_of_version(visit, based_on), latest))
        text, clashed = await asyncio.to_thread(merged, base, text, theirs)

    def place(reason: Reason) -> Reason:
        if not clashed:  # The numbers of lines are those of the text with both people's changes.
            visit.form = Typed((dict(visit.form.pairs) | {"text": text, "_based_on": str(parts["version"])}).items())
        return Reason(reason.code, reason.message)

    # A browser does not keep a text's own line ends.
    return Proposal(text.replace("\n", "\r\n") if "\r\n" in latest else text, [_CLASH] * clashed, place)
