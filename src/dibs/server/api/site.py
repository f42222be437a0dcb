"""Routes about the site as a whole: its nodes and the server itself."""

from contextlib import suppress
from typing import cast

from fastapi import Request, Response
from starlette.background import BackgroundTask
from typing_extensions import TypedDict

from dibs.core.nodes.spec import Role
from dibs.core.reasons import Refusal
from dibs.core.services.events import DrainNode, ResumeNode
from dibs.documents.fields import Name
from dibs.documents.services.spec import Urgency
from dibs.server.api.call import Call, asked_server
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.nodes.operating import change_drain, forget
from dibs.server.nodes.reading import NodeView, node_view
from dibs.server.writer.loop import Writer

router = router_for("site")


class OwnView(TypedDict):
    name: str
    role: Role
    pid: int
    url: str
    proxy_url: str
    version: str
    home: str
    started: float


class ServerView(OwnView):
    """Of the server that was asked. `servers` are all that are working together, and `troubles` are sentences."""

    leader: str | None
    servers: list[str]
    troubles: list[str]


class DrainRequest(Urgency):
    note: Name | None = None


@router.get("/nodes", response_model=list[NodeView])
async def list_nodes(call: Call) -> Response:
    """What each node offers, how that was reached, what is in use, and what is enforced."""
    return reply([node_view(call.writer, node) for node in call.writer.state.nodes.values()])


@router.post("/nodes/{name}/drain", response_model=NodeView)
async def drain_node(call: Call, name: str, request: DrainRequest | None = None) -> Response:
    """Nothing new starts there, and replicas move when they are idle. What is left at the deadline is requeued."""
    how = (request.interrupts_in, request.note) if request else (None, None)
    return reply(await change_drain(call.writer, call.caller, DrainNode(name, call.caller.label, *how)))


@router.post("/nodes/{name}/resume", response_model=NodeView)
async def resume_node(call: Call, name: str) -> Response:
    return reply(await change_drain(call.writer, call.caller, ResumeNode(name)))


@router.delete("/nodes/{name}", status_code=204)
async def forget_node(call: Call, name: str) -> None:
    """For a server that will not come back. The jobs that it was running itself fail."""
    await forget(call.writer, call.caller, name)


def _view(request: Request) -> ServerView:
    writer, own = cast(Writer, request.app.state.writer), cast(OwnView, asked_server(request, "server"))
    setbacks = (each.message for each in writer.state.comings.setbacks.values())
    troubles = [*writer.fleet.troubles(), *setbacks, *writer.housekeeping_troubles]
    return {**own, "leader": writer.fleet.own.name, "servers": sorted(writer.fleet.controllers), "troubles": troubles}


@router.get("/server", response_model=ServerView)
async def server_status(request: Request) -> Response:
    return reply(_view(request))


@router.post("/server/stop", response_model=ServerView)
async def stop_server(call: Call, request: Request) -> Response:
    """Stops the server that was asked. Running jobs go on, and are adopted."""
    call.caller.must_be_admin("stop the server")
    view = _view(request)
    with suppress(Refusal):  # A full disk must not keep it from stopping.
        await call.writer.change(lambda batch: batch.audit(call.caller, "server.stop", view["pid"], name=view["name"]))

    async def stop() -> None:
        asked_server(request, "stop")()

    answer = reply(view)
    answer.background = BackgroundTask(stop)  # A follower that stopped first would never pass the answer on.
    return answer
