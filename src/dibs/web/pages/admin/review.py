"""The one step between any change to the policy and its taking effect: the diff, the notices, and a confirmation.

A form is sent four ways, by its `_step`. With none it is reviewed. The review holds the form's fields, and sends them
again to `apply` them, to `edit` them further, or for the same review with a `preview`.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, cast

from starlette.responses import Response

from dibs.core.reasons import Reason, Refusal, listing
from dibs.documents.yaml.edits import Patch, edited
from dibs.web.api import Json, Refused
from dibs.web.leaving import while_they_wait
from dibs.web.pages.admin.diffs import diff_from
from dibs.web.pages.admin.parts import parts_of, text_of_version
from dibs.web.visit import Visit

SOURCE = "the web pages"
PERIODS, USUAL_PERIOD = {"1d": "day", "7d": "7 days", "30d": "30 days"}, "7d"


class Proposal(NamedTuple):
    """A new text, or the number of an old one to roll back to."""

    content: str | int
    cautions: Sequence[str] = ()
    place: Callable[[Reason], Reason] = lambda reason: reason  # Ties a refusal to the form's fields.


Propose = Callable[[Json], Awaitable[Proposal]]  # Takes the visitor's parts of the policy in force.


async def review_or_apply(visit: Visit, propose: Propose, *, title: str, then: str) -> Response:
    """A proposal is always made from the policy in force, and applied only if that is the one it was reviewed on."""
    if visit.form.text("_step") == "edit":
        return visit.send_back(None)
    parts = await parts_of(visit)
    version, proposal = parts["version"], await propose(parts)
    is_confirmed = visit.form.text("_step") == "apply" and visit.form.number("_reviewed", -1) == version
    try:
        outcome = await _send(visit, proposal, version, dry_run=not is_confirmed)
    except Refused as refused:
        if refused.reason.code == "conflict" and (await parts_of(visit))["version"] != version:
            return await review_or_apply(visit, propose, title=title, then=then)
        return visit.send_back(proposal.place(_for_a_page(refused.reason)))
    if is_confirmed and outcome["applied"]:
        return visit.go_to(then, f"Version {outcome['version']} is in force.", warnings=outcome["notices"])
    seen = visit.form.number("_reviewed", visit.form.number("_based_on", version))
    return visit.page(
        "admin/review.html",
        parts=parts,
        title=title,
        action=visit.here_with(),
        outcome=outcome,
        diff=await asyncio.to_thread(diff_from, outcome["diff"]),
        meanwhile=await visit.api.get("/policy/history", after=seen) if seen < version else [],
        cautions=proposal.cautions,
        fields=[pair for pair in visit.form.pairs if pair[0] not in ("_step", "_reviewed", "_replay", "_token")],
        can_edit=isinstance(proposal.content, str),
        then=then,
        **await _effects(visit, outcome),
    )


async def _effects(visit: Visit, outcome: Json) -> dict[str, object]:
    period = visit.form.text("_replay") or USUAL_PERIOD
    shown: dict[str, object] = {"periods": PERIODS, "period": period, "preview": None, "trouble": None}
    if visit.form.text("_step") != "preview" or not outcome["changes"]:
        return shown
    asking = visit.api.post("/policy/preview", body={"text": outcome["text"], "file_name": SOURCE, "since": period})
    try:
        return shown | {"preview": await while_they_wait(visit.request, asking)}
    except Refusal as refusal:
        return shown | {"trouble": refusal.reason.message}


async def _send(visit: Visit, proposal: Proposal, based_on: int, *, dry_run: bool) -> Json:
    how = {"based_on": based_on, "dry_run": dry_run}
    if isinstance(proposal.content, int):
        return await visit.api.post("/policy/rollback", body={"version": proposal.content, **how})
    return await visit.api.put("/policy", body={"text": proposal.content, "file_name": SOURCE, **how})


def _for_a_page(reason: Reason) -> Reason:
    """The API words these two for someone who has a file and a terminal."""
    if others := cast(list[str], reason.details.get("parts")):
        message = f"This changes {listing(others, most=9)}, which you do not administer."
        return Reason(reason.code, message)
    if reason.message.startswith(f"{SOURCE} is empty"):
        return Reason(reason.code, "The text is empty. To drop every setting, write {}.")
    return reason


async def patched_text(visit: Visit, version: int, patch: Patch) -> str:
    """In a thread, since a large policy takes seconds."""
    return await asyncio.to_thread(edited, await text_of_version(visit, version), patch)


def at_fields(reason: Reason, under: str, otherwise: str = "") -> Reason:
    """`under` is a pattern for the path of the form's part of the policy. The rest of a path names a field."""
    listed = cast(list[dict[str, Any]], reason.details.get("in_file", []))
    problems = [{"field": re.sub(rf"^{under}\.", "", each["field"]), "message": each["message"]} for each in listed]
    return Reason(
        reason.code, reason.message, {"problems": problems or [{"field": otherwise, "message": reason.message}]}
    )
