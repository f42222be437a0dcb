"""Tokens, for callers that do not come through the socket. Only a hash of each is kept."""

import hashlib
import secrets

from dibs.core.reasons import Refusal
from dibs.server.auth.access import Caller, Site
from dibs.server.auth.identities import still_names
from dibs.server.auth.people import account_of
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.tables import tokens
from dibs.store.tables.tokens import Token

PREFIX = "dibs_"


def digest_of(secret: str) -> str:
    """A plain hash will do: there is no guessing 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


def state_of(writer: Writer, site: Site, token: Token) -> str:
    """Whoever made a token may have kept it, so it is good only while they could make it again."""
    if token.revoked is not None or (token.made_by and not site.is_admin(writer.state.policy, token.made_by)):
        return "revoked"
    if token.identity and not still_names(site, writer, token.identity, token.made_by or token.user):
        return "revoked"
    return "expired" if token.expires is not None and token.expires <= writer.clock.now() else "active"


def redeem(writer: Writer, site: Site, secret: str) -> Token:
    token = tokens.with_digest(writer.store, digest_of(secret)) if secret else None
    state = token and state_of(writer, site, token)
    if token is None or state != "active":
        problem = f"That token is {state}." if token else "A valid token is needed."
        raise Refusal("unauthenticated", f"{problem} Set DIBS_TOKEN to one from `dibs token create`.")
    return token


async def create(
    writer: Writer, site: Site, caller: Caller, name: str | None, lasts: float | None
) -> tuple[Token, str]:
    if caller.really and site.needs_accounts and account_of(caller.user) is None:
        raise Refusal("invalid", f"This machine has no account for {caller.user}. Check its spelling.")
    secret = PREFIX + secrets.token_urlsafe(32)

    def operation(batch: Batch) -> Token:
        now = batch.state.now
        # A token cannot be used to make one that outlives it. Nor does a provider tell us when someone has left.
        most = batch.state.policy.oidc.token_lifetime if caller.identity else None
        expires = min(filter(None, [lasts and now + lasts, most and now + most, caller.until]), default=None)
        token = Token(secrets.token_hex(6), digest_of(secret), caller.user, name, now, expires)
        token = token._replace(made_by=caller.vouched_by, identity=caller.identity)
        batch.write(tokens.adding(token))
        batch.audit(caller, "token.create", token.id, name=name, expires=expires)
        return token

    return await writer.change(operation), secret


async def expire(writer: Writer, caller: Caller, token_id: str, after: float) -> Token:
    """Only ever sooner than it would have."""

    def operation(batch: Batch) -> None:
        token, when = _own(writer, caller, token_id), batch.state.now + after
        batch.write(tokens.expiring(token.id, when))
        batch.audit(caller, "token.expire", token.id, user=token.user, expires=when)

    await writer.change(operation)
    return _own(writer, caller, token_id)


async def revoke(writer: Writer, caller: Caller, token_id: str) -> Token:
    def operation(batch: Batch) -> None:
        token = _own(writer, caller, token_id)
        if token.revoked is None:
            batch.write(tokens.revoking(token.id, batch.state.now))
            batch.audit(caller, "token.revoke", token.id, user=token.user)

    await writer.change(operation)
    return _own(writer, caller, token_id)


def _own(writer: Writer, caller: Caller, token_id: str) -> Token:
    token = tokens.with_id(writer.store, token_id)
    if token is None or not caller.speaks_for(token.user):
        raise Refusal("unknown_token", f"{caller.user} has no token with that id. `dibs token list` shows the ids.")
    return token
