"""What the proxy says for itself. All of it is plain text, since names and statuses are other people's words."""

from aiohttp import web

from dibs.server.proxy.switchboard import Destination

_HOW_TO_GET_IN = "Press Open on its page in Dibs, or use the link that `dibs service open NAME` prints."
_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="Dibs"'}
_TRY_AGAIN = {"Refresh": "2", "Retry-After": "2"}


def not_a_path() -> web.HTTPException:
    return web.HTTPBadRequest(text="Ask for a path that starts with /.\n", headers=_ALWAYS)


def bad_handshake() -> web.HTTPException:
    return web.HTTPBadRequest(text="That is not a valid WebSocket handshake.\n", headers=_ALWAYS)


def no_such_address() -> web.HTTPException:
    return web.HTTPNotFound(text=f"Each service has an address of its own. {_HOW_TO_GET_IN}\n", headers=_ALWAYS)


def not_signed_in() -> web.HTTPException:
    return _unauthenticated(
        f"You are not signed in to this service. {_HOW_TO_GET_IN}\n"
        "A program can send `Authorization: Bearer TOKEN`, with a token from `dibs token create`."
    )


def stale_link() -> web.HTTPException:
    return _unauthenticated(f"This link has expired or has been used already. {_HOW_TO_GET_IN}")


def bad_token() -> web.HTTPException:
    return _unauthenticated("That token is not active. `dibs token create` makes a new one.")


def not_theirs(user: str) -> web.HTTPException:
    """The same whether or not the service exists."""
    text = f"There is no service here that {user} may use. Ask its owner to share it. {_HOW_TO_GET_IN}\n"
    return web.HTTPForbidden(text=text, headers=_ALWAYS)


def from_another_origin() -> web.HTTPException:
    text = f"A page from another address may not use this service. Open it in a tab of its own. {_HOW_TO_GET_IN}\n"
    return web.HTTPForbidden(text=text, headers=_ALWAYS)


def signed_in(cookie: str | None) -> web.HTTPException:
    return web.HTTPSeeOther("/", headers=_ALWAYS | ({"Set-Cookie": cookie} if cookie else {}))


def no_replica(destination: Destination) -> web.HTTPException:
    headers = _ALWAYS if destination.is_stopped else _ALWAYS | _TRY_AGAIN
    return web.HTTPServiceUnavailable(text=f"{destination.label}: {destination.status}\n", headers=headers)


def not_answering(destination: Destination) -> web.HTTPException:
    text = f"{destination.label} is not answering. Its page, or `dibs service show NAME`, says how it is.\n"
    return web.HTTPBadGateway(text=text, headers=_ALWAYS | _TRY_AGAIN)


def _unauthenticated(text: str) -> web.HTTPException:
    return web.HTTPUnauthorized(text=f"{text}\n", headers=_ALWAYS | _CHALLENGE)
