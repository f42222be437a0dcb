"""Browsers' sessions, and the links that begin one. As with tokens, only a hash of each is kept."""

import secrets

from dibs.core.reasons import Refusal
from dibs.core.text.units import HOUR, MINUTE
from dibs.server.auth.access import Caller, Site
from dibs.server.auth.identities import still_names
from dibs.server.auth.tokens import digest_of, state_of
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.tables import sessions, tokens
from dibs.store.tables.sessions import Session

LINK_LIFETIME = 5 * MINUTE
SESSION_LIFETIME = 12 * HOUR


def add_session(batch: Batch, session: Session) -> str:
    """Returns its secret."""
    secret, now = secrets.token_urlsafe(32), batch.state.now
    expires = now + (LINK_LIFETIME if session.is_link else SESSION_LIFETIME)
    batch.write(sessions.removing_expired(now))
    batch.write(sessions.adding(session._replace(digest=digest_of(secret), expires=expires)))
    return secret


class Sessions:
    def __init__(self, writer: Writer, site: Site) -> None:
        self._writer, self._site = writer, site
        self._being_spent: set[str] = set()  # A link's row stays until the commit.

    async def ticket_for(self, caller: Caller, token: str | None) -> str:
        link = Session(caller.user, caller.really, caller.vouched_by, token, caller.identity, is_link=True)
        return await self._writer.change(lambda batch: add_session(batch, link))

    async def redeem(self, ticket: str) -> str:
        """Spends a link's ticket on a session."""
        link = self._unexpired(ticket)
        if link is None or not link.is_link or ticket in self._being_spent or not (caller := self._caller_of(link)):
            raise Refusal("unauthenticated", "That link has expired, or has been used already.")

        def operation(batch: Batch) -> str:
            batch.write(sessions.removing(link.digest))
            batch.audit(caller, "session.begin", caller.user)
            return add_session(batch, link._replace(is_link=False))

        self._being_spent.add(ticket)
        try:
            return await self._writer.change(operation)
        finally:
            self._being_spent.remove(ticket)

    async def end(self, secret: str) -> None:
        await self._writer.change(lambda batch: batch.write(sessions.removing(digest_of(secret))))

    def caller_with(self, secret: str) -> Caller:
        session = self._unexpired(secret)
        if session is None or session.is_link or not (caller := self._caller_of(session)):
            raise Refusal("unauthenticated", "You are not signed in.")
        return caller

    def _unexpired(self, secret: str) -> Session | None:
        session = sessions.with_digest(self._writer.store, digest_of(secret))
        return session if session and self._writer.clock.now() < session.expires else None

    def _caller_of(self, session: Session) -> Caller | None:
        """A session is good only while whatever it was begun on would begin it again."""
        writer, site, policy = self._writer, self._site, self._writer.state.policy
        token = tokens.with_id(writer.store, session.token) if session.token else None
        if token and state_of(writer, site, token) != "active":
            return None
        if not all(site.is_admin(policy, admin) for admin in (session.really, session.vouched_by) if admin):
            return None
        if session.identity and not still_names(site, writer, session.identity, session.vouched_by or session.user):
            return None
        is_admin, until = site.is_admin(policy, session.user), token.expires if token else None
        return Caller(session.user, is_admin, session.really, until, session.vouched_by, session.identity)
