"""Finds out who is calling: by peer credentials on the socket, by token on TCP, and by session from a page."""

from typing import Any
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from dibs.core.reasons import Refusal
from dibs.documents.policy.fields import parse_key
from dibs.server.api.replies import DATABASE_AWAY, refusal_reply
from dibs.server.auth import tokens
from dibs.server.auth.access import Caller, Site
from dibs.server.auth.sessions import Sessions
from dibs.server.writer.loop import Writer
from dibs.store.store import Unreachable


class KnownCallersOnly:
    """In front of every route, so that none can be left open by mistake."""

    def __init__(self, app: ASGIApp, writer: Writer, site: Site, sessions: Sessions, for_replicas: str) -> None:
        self._sessions = sessions
        self._app, self._writer, self._site, self._for_replicas = app, writer, site, for_replicas

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            if scope["path"].startswith(self._for_replicas):
                scope["state"]["replica"] = self._writer.credentials.replica_with(_bearer_in(headers))
            elif "session" in scope["state"]:  # Only the pages put one there. The API itself takes no cookie.
                scope["state"]["caller"] = self._sessions.caller_with(scope["state"]["session"])
            else:
                scope["state"]["caller"] = self._caller(scope["state"], headers)
        except Refusal as refusal:
            await refusal_reply(refusal.reason)(scope, receive, send)
        except Unreachable:
            await refusal_reply(DATABASE_AWAY)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _caller(self, state: dict[str, Any], headers: Headers) -> Caller:
        site, policy = self._site, self._writer.state.policy
        if (peer := state["peer"]) is None:
            token = tokens.redeem(self._writer, site, _bearer_in(headers))
            state["token"] = token.id
            user, until, vouched_by, identity = token.user, token.expires, token.made_by, token.identity
        else:
            user, until, vouched_by, identity = peer, None, None, None
        if not site.shared and user != site.owner:
            message = f"This is the personal server of {site.owner}. Unset DIBS_HOME and DIBS_URL to use your own."
            raise Refusal("forbidden", message)
        caller = Caller(user, site.is_admin(policy, user), None, until, vouched_by, identity)
        if (other := headers.get("dibs-as")) is None:
            return caller
        caller.must_be_admin("act as someone else")
        try:
            other = parse_key(unquote(other))
        except ValueError as error:
            raise Refusal("invalid", f"--as: {error}") from None
        if other == user:
            return caller
        if not site.shared:
            raise Refusal("forbidden", "--as is for shared servers. This one runs only its owner's work.")
        return Caller(other, site.is_admin(policy, other), user, until, vouched_by or user, identity)


def _bearer_in(headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""
