"""Routes under /tokens."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from dibs.documents.fields import Document, DurationOrZero, Name, TimeLimit
from dibs.server.api.call import Call
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.auth import tokens
from dibs.store.tables.tokens import Token, listed

router = router_for("tokens", "/tokens")


class NewToken(Document):
    name: Name | None = None
    expires_in: TimeLimit = Field(None, description="Such as '90d'. Default: never.")


class Expiry(Document):
    expires_in: DurationOrZero


class TokenView(TypedDict):
    id: str
    user: str
    name: str | None
    state: str
    created: float
    expires: float | None
    made_by: str


class NewTokenView(TokenView):
    token: str


def _view(call: Call, token: Token) -> TokenView:
    return {
        "id": token.id,
        "user": token.user,
        "name": token.name,
        "state": tokens.state_of(call.writer, call.site, token),
        "created": token.created,
        "expires": token.expires,
        "made_by": token.made_by or token.user,
    }


@router.post("", status_code=201, response_model=NewTokenView)
async def create_token(call: Call, wanted: NewToken) -> Response:
    """The answer is the only place where the token itself is ever shown."""
    token, secret = await tokens.create(call.writer, call.site, call.caller, wanted.name, wanted.expires_in)
    return reply({**_view(call, token), "token": secret}, 201, {"Cache-Control": "no-store"})


@router.get("", response_model=list[TokenView])
async def list_tokens(call: Call, all: Annotated[bool, Query(description="Everyone's.")] = False) -> Response:
    if all:
        call.caller.must_be_admin("list everyone's tokens")
    return reply([_view(call, token) for token in listed(call.writer.store, None if all else call.user)])


@router.post("/{id}/expire", response_model=TokenView)
async def expire_token(call: Call, id: str, expiry: Expiry) -> Response:
    """Brings its end forward, which leaves time to swap in another."""
    return reply(_view(call, await tokens.expire(call.writer, call.caller, id, expiry.expires_in)))


@router.post("/{id}/revoke", response_model=TokenView)
async def revoke_token(call: Call, id: str) -> Response:
    return reply(_view(call, await tokens.revoke(call.writer, call.caller, id)))
