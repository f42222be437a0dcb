"""Who the caller is, and signing a browser in as them."""

from fastapi import Request, Response
from typing_extensions import TypedDict

from dibs.server.api.call import Call, asked_server
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for

router = router_for("session")


class MeView(TypedDict):
    """`really` is the site administrator who is acting as `user`. `shared` is false on a personal server."""

    user: str
    really: str | None
    groups: list[str]
    is_admin: bool
    admin_of_groups: list[str]
    admin_of_pools: list[str]
    shared: bool


class SignInLinkView(TypedDict):
    url: str


@router.get("/me", response_model=MeView)
async def show_me(call: Call) -> Response:
    policy, user = call.writer.state.policy, call.user
    view: MeView = {
        "user": user,
        "really": call.caller.really,
        "groups": list(call.person.groups),
        "is_admin": call.caller.is_admin,
        "admin_of_groups": policy.groups_run_by(user),
        "admin_of_pools": policy.pools_run_by(user),
        "shared": call.site.shared,
    }
    return reply(view)


@router.post("/me/link", response_model=SignInLinkView)
async def link_to_pages(call: Call, request: Request) -> Response:
    """Signs a browser in to the pages as the caller. It works once, within five minutes."""
    ticket = await request.app.state.sessions.ticket_for(call.caller, request.scope["state"].get("token"))
    # Whoever came over TCP may have come through a tunnel, and their browser will have to as well.
    host = request.headers.get("host") if request.state.peer is None else None
    base = call.site.pages_url or (f"http://{host}" if host else asked_server(request, "server")["url"])
    return reply({"url": f"{base}/sign-in?ticket={ticket}"}, headers={"Cache-Control": "no-store"})
