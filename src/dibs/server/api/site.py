"""Routes about the site as a whole: its nodes, its policy and the server itself."""

from fastapi import APIRouter, Request, Response
from typing_extensions import TypedDict

from dibs.documents.fields import Document, Name
from dibs.server import reading, steering
from dibs.server.api.call import Call
from dibs.server.api.replies import reply

router = APIRouter(tags=["site"])


class PolicyText(Document):
    text: str
    file_name: Name = "policy"


class PolicyView(TypedDict):
    """Version 0 is the empty policy that a new server has."""

    version: int
    text: str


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


@router.get("/policy", response_model=PolicyView)
async def show_policy(call: Call) -> Response:
    """The policy in force, as it was written."""
    stored = call.engine.store.policy()
    return reply({"version": stored.version, "text": stored.text} if stored else {"version": 0, "text": ""})


@router.put("/policy", response_model=PolicyView)
async def apply_policy(call: Call, policy: PolicyText) -> Response:
    """Replaces the whole policy, or none of it. `file_name` is used in error messages."""
    await steering.apply_policy(call.engine, call.user, policy.text, policy.file_name)
    return await show_policy(call)


@router.get("/server", response_model=ServerView)
async def server_status(request: Request) -> Response:
    return reply(request.app.state.server)


@router.post("/server/stop", response_model=ServerView)
async def stop_server(request: Request) -> Response:
    """Running jobs go on, and the next server adopts them."""
    request.app.state.stop()
    return reply(request.app.state.server)
