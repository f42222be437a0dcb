"""Routes for the site's history, and for previewing a policy on it."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from dibs.core.text.units import DAY
from dibs.documents.fields import Document, Duration, Name
from dibs.documents.policy.preview_views import PreviewView
from dibs.server.api.call import Call
from dibs.server.api.replies import reply
from dibs.server.api.routing import INTERNAL, router_for
from dibs.server.policy.replays import Replays
from dibs.server.request_limits.turns import let_others_in
from dibs.store.jobs.past_records import History
from dibs.web.leaving import while_they_wait

router = router_for("policy")

USUAL_PERIOD = 7 * DAY

Wait = Annotated[float, Query(ge=1, le=100, description="The most seconds to take.")]


class PolicyToPreview(Document):
    text: str
    file_name: Name = "policy"
    since: Duration | None = Field(None, description="How far back to replay, such as '30d'. Default: 7 days.")


def _replays(request: Request) -> Replays:
    replays: Replays = request.app.state.replays
    return replays


@router.post("/policy/preview", response_model=PreviewView)
async def preview_policy(call: Call, request: Request, new: PolicyToPreview, wait: Wait = 60) -> Response:
    """Refuses whatever applying it would, and otherwise says what it would do. Changes nothing."""
    work = _replays(request).preview(call.caller, new.text, new.file_name, new.since or USUAL_PERIOD, wait)
    return reply(await while_they_wait(request, work))


@router.get(f"{INTERNAL}/history", response_model=History)
async def recent_history(
    call: Call,
    request: Request,
    since: Annotated[Duration | None, Query(description="Such as 30d. Default: 7 days.")] = None,
    wait: Wait = 60,
) -> Response:
    """What `dibs simulate --history` replays, in the core's units. For site administrators."""
    recent = await while_they_wait(request, _replays(request).history(call.caller, since or USUAL_PERIOD, wait))

    async def pieces() -> AsyncIterator[str]:
        for piece in recent.pieces():
            yield piece
            await let_others_in()

    return StreamingResponse(pieces(), media_type="application/json")
