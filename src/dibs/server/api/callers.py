"""Finds out who is calling: by peer credentials on the socket, by token on TCP, and by session from a page."""

import time
from typing import Any
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from dibs.core.reasons import Refusal
from dibs.documents.policy.fields import parse_key
from dibs.server.api import replica
from dibs.server.api.replies import DATABASE_AWAY, refusal_reply
from dibs.server.auth import tokens
from dibs.server.auth.access import Caller, Site
from dibs.server.auth.sessions import Sessions
from dibs.server.request_limits.turns import Line, Lines
from dibs.server.writer.loop import Writer
from dibs.store.database import Unreachable


class KnownCallersOnly:
    """In front of every route, so that none can be left open by mistake."""

    def __init__(self, app: ASGIApp, writer: Writer, site: Site, sessions: Sessions, lines: Lines) -> None:
        self._app, self._writer, self._site, self._sessions, self._lines = app, writer, site, sessions, lines

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, app = time.monotonic(), self._app
        try:
            line = self._identify(scope)
        except Refusal as refusal:
            line, app = self._lines.of_stranger(scope), refusal_reply(refusal.reason)
        except Unreachable:
            line, app = self._lines.of_stranger(scope), refusal_reply(DATABASE_AWAY)
        if "session" in scope["state"]:  # The page that asks has had its turn, and is being charged.
            return await app(scope, receive, send)
        line.charge(time.monotonic() - began)
        try:
            await line.serve(app, scope, receive, send)
        except Refusal as refusal:
            await refusal_reply(refusal.reason)(scope, receive, send)

    def _identify(self, scope: Scope) -> Line:
        headers, state = Headers(scope=scope), scope["state"]
        if scope["path"].startswith(f"{replica.router.prefix}/"):
            state["replica"] = self._writer.credentials.replica_with(_bearer_in(headers))
            job = self._writer.state.job(state["replica"].job)
            return self._lines.of_replicas(job.user if job else None)
        if "session" in state:  # Only the pages put one there. The API itself takes no cookie.
            state["caller"] = self._sessions.caller_with(state["session"])
        else:
            state["caller"] = self._caller(state, headers)
        return self._lines.of_user(state["caller"].user)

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
