"""Who is calling. A personal server answers only its owner: by peer credentials on the socket, by token on TCP."""

import hmac
import pwd
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from dibs.core.reasons import Refusal
from dibs.server.api.replies import refusal_reply


def user_name(uid: int) -> str:
    with suppress(KeyError):  # A container may run under a number that has no name.
        return pwd.getpwuid(uid).pw_name
    return str(uid)


class OwnerOnly:
    """In front of every route, so that none can be left open by mistake."""

    def __init__(self, app: ASGIApp, owner: int, token: str) -> None:
        self._app, self._token = app, token.encode()
        self._owner_uid, self._owner = owner, user_name(owner)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check(scope)
        except Refusal as refusal:
            await refusal_reply(refusal.reason)(scope, receive, send)
        else:
            scope["state"]["user"] = self._owner
            await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        peer = scope["state"]["peer_uid"]
        if peer is None:
            scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), self._token):
                message = (
                    "A valid token is needed. Set DIBS_TOKEN to the text of the file `token` in the server's home."
                )
                raise Refusal("unauthenticated", message)
        elif peer != self._owner_uid:
            message = f"This is the personal server of {self._owner}. Unset DIBS_HOME and DIBS_URL to use your own."
            raise Refusal("forbidden", message)
