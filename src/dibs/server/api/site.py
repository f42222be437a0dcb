"""Routes about the site as a whole: its nodes and the server itself."""

from contextlib import suppress

from fastapi import Request, Response
from typing_extensions import TypedDict

from dibs.core.reasons import Refusal
from dibs.core.scaling.events import DrainNode, ResumeNode
from dibs.documents.fields import Name
from dibs.documents.services import Urgency
from dibs.server.api.call import Call
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.nodes import NodeView, change_drain, node_view

router = router_for("site")


class ServerView(TypedDict):
    pid: int
    url: str
    proxy_url: str
    version: str
    home: str
    started: float


class DrainRequest(Urgency):
    note: Name | None = None


@router.get("/nodes", response_model=list[NodeView])
async def list_nodes(call: Call) -> Response:
    """What each node offers, how that was reached, what is in use, and what is enforced."""
    return reply([node_view(call.engine, node) for node in call.engine.state.nodes.values()])


@router.post("/nodes/{name}/drain", response_model=NodeView)
async def drain_node(call: Call, name: str, request: DrainRequest | None = None) -> Response:
    """Nothing new starts there, and replicas move when they are idle. What is left at the deadline is requeued."""
    how = (request.interrupts_in, request.note) if request else (None, None)
    return reply(await change_drain(call.engine, call.caller, DrainNode(name, call.caller.label, *how)))


@router.post("/nodes/{name}/resume", response_model=NodeView)
async def resume_node(call: Call, name: str) -> Response:
    return reply(await change_drain(call.engine, call.caller, ResumeNode(name)))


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
