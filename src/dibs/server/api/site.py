"""Routes about the site as a whole: its nodes and the server itself."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response
from typing_extensions import TypedDict

from dibs.core.reasons import Refusal
from dibs.server import reading
from dibs.server.api.call import Call
from dibs.server.api.replies import reply

router = APIRouter(tags=["site"])


class ServerView(TypedDict):
    pid: int
    url: str
    version: str
    home: str
    started: float


@router.get("/nodes", response_model=list[reading.NodeView])
async def list_nodes(call: Call) -> Response:
    """What each node offers, how that was reached, what is in use, and what is enforced."""
    return reply([reading.node_view(call.engine, node) for node in call.engine.state.nodes.values()])


@router.get("/server", response_model=ServerView)
async def server_status(request: Request) -> Response:
    return reply(request.app.state.server)


@router.post("/server/stop", response_model=ServerView)
async def stop_server(call: Call, request: Request) -> Response:
    """Running jobs go on, and the next server adopts them."""
    call.caller.must_be_admin("stop the server")
    with suppress(Refusal):  # A full disk must not keep it from stopping.
        await call.engine.change(lambda batch: batch.audit(call.caller, "server.stop", request.app.state.server["pid"]))
    request.app.state.stop()
    return reply(request.app.state.server)
