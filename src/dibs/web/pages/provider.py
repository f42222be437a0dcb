"""Signing in through the site's provider: the way there, and the way back."""

import secrets
from urllib.parse import quote, unquote

from starlette.responses import Response

from dibs.core.reasons import Refusal
from dibs.web.addresses import local
from dibs.web.provider_port import BEGIN_PATH, CALLBACK_PATH, Provider
from dibs.web.routing import Router, is_signed_in
from dibs.web.visit import Visit

router = Router()

BROWSER_COOKIE, NEXT_COOKIE = "browser", "next"
LONGEST_NEXT = 3000  # A browser drops a cookie of over 4096 bytes.
_STATUS_OF = {"unauthenticated": 401, "unavailable": 503}


@router.get_for_anyone(BEGIN_PATH)
async def go_to_provider(visit: Visit) -> Response:
    provider, going_to = _provider(visit), local(visit.query.text("next"))
    browser = visit.cookies.read(visit.request, BROWSER_COOKIE) or secrets.token_urlsafe(32)  # Tabs share one.
    try:
        response = visit.go_to(await provider.begin(browser, afresh=bool(visit.query.text("afresh"))))
    except Refusal as refusal:
        return _failed(visit, refusal, going_to)
    visit.cookies.write(response, BROWSER_COOKIE, browser)
    visit.cookies.write(response, NEXT_COOKIE, kept if len(kept := quote(going_to, safe="")) <= LONGEST_NEXT else "")
    return response


@router.get_for_anyone(CALLBACK_PATH)
async def back_from_provider(visit: Visit) -> Response:
    provider, browser = _provider(visit), visit.cookies.read(visit.request, BROWSER_COOKIE)
    going_to = local(unquote(visit.cookies.read(visit.request, NEXT_COOKIE)))
    if not browser and await is_signed_in(visit):  # By the Back button, or in a second tab.
        return visit.go_to(going_to)
    try:
        response = visit.signed_in(await provider.finish(browser, visit.request.query_params), going_to)
    except Refusal as refusal:
        return _failed(visit, refusal, going_to)
    for name in (BROWSER_COOKIE, NEXT_COOKIE):
        visit.cookies.drop(response, name)
    return response


def _provider(visit: Visit) -> Provider:
    if visit.host.provider is None:
        raise Refusal("not_found", "This site has no sign-in provider.")
    return visit.host.provider


def _failed(visit: Visit, refusal: Refusal, going_to: str) -> Response:
    response = visit.page("provider/failed.html", reason=refusal.reason, provider=_provider(visit), going_to=going_to)
    response.status_code = _STATUS_OF.get(refusal.reason.code, 403)
    return response
