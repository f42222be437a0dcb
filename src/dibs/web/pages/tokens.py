"""Tokens: everyone's own, and for a site administrator all of them."""

from starlette.responses import Response

from dibs.web.api import Json
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()

PAGE = 50


@router.get("/tokens")
async def tokens(visit: Visit) -> Response:
    return await _page(visit, None)


async def _page(visit: Visit, made: Json) -> Response:
    everyones, skip = "all" in visit.query, visit.query.number("skip")
    found = await visit.api.get("/tokens", all=everyones)
    found.sort(key=lambda token: (token["state"] != "active", -token["created"]))
    return visit.page(
        "tokens/tokens.html",
        tokens=found[skip : skip + PAGE],
        total=len(found),
        page_size=PAGE,
        everyones=everyones,
        made=made,
    )


@router.post("/tokens")
async def create_token(visit: Visit) -> Response:
    """Answers with the page itself, so that the secret is never in an address, nor kept for another request."""
    return await _page(visit, await visit.api.post("/tokens", body=visit.form.given("name", "expires_in")))


@router.post("/tokens/{id}/expire")
async def expire_token(visit: Visit, id: str) -> Response:
    token = await visit.api.post("/tokens/{}/expire", id, body={"expires_in": visit.form.text("expires_in")})
    outcome = "will end by then" if token["state"] == "active" else f"is {token['state']}"
    return visit.go_back(f"Token {token['name'] or token['id']} {outcome}.")


@router.post("/tokens/{id}/revoke")
async def revoke_token(visit: Visit, id: str) -> Response:
    token = await visit.api.post("/tokens/{}/revoke", id)
    return visit.go_back(f"Token {token['name'] or token['id']} is revoked.")
