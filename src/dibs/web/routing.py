"""Routes for pages. Whatever is declared here has the session and the form checked, and its refusals shown."""

from collections.abc import Awaitable, Callable

from starlette.convertors import IntegerConvertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dibs.core.reasons import Reason, Refusal
from dibs.core.text.units import KIB, MIB
from dibs.web import live
from dibs.web.addresses import url
from dibs.web.api import Refused
from dibs.web.forms import Typed
from dibs.web.guards import has_form_token, is_from_our_pages
from dibs.web.visit import Visit

Handler = Callable[..., Awaitable[Response]]  # Takes the visit, and the path's parameters by name.
Handle = Callable[[], Awaitable[Response]]

LARGEST_FORM, LARGEST_FROM_A_STRANGER = 2 * MIB, 64 * KIB  # The scheduler waits while one is parsed.
_FROM_ELSEWHERE = Refusal("forbidden", "That form did not come from these pages, so nothing was changed.")
_STALE = Reason("stale_form", "You have signed in again since this page was loaded. Check it, and send it once more.")
_STATUS_OF = {"unauthenticated": 401, "forbidden": 403, "not_found": 404, "failed": 500, "unavailable": 503}


class _Number(IntegerConvertor):
    regex = "[0-9]{1,9}"  # Python refuses to read thousands of digits.


register_url_convertor("number", _Number())


class Router:
    def __init__(self) -> None:
        self.routes: list[Route] = []

    def get(self, path: str, *, live: bool = False) -> Callable[[Handler], Handler]:
        return self._adding(path, "GET", _show_live if live else _show)

    def post(self, path: str) -> Callable[[Handler], Handler]:
        return self._adding(path, "POST", _take_form)

    def get_for_anyone(self, path: str) -> Callable[[Handler], Handler]:
        return self._adding(path, "GET", lambda _, handle: handle())

    def _adding(
        self, path: str, method: str, serve: Callable[[Visit, Handle], Awaitable[Response]]
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            async def endpoint(request: Request) -> Response:
                visit = Visit(request)
                try:
                    return await serve(visit, lambda: handler(visit, **request.path_params))
                except Refusal as refusal:
                    return refusal_page(visit, refusal)

            self.routes.append(Route(path, endpoint, methods=[method], name=handler.__name__))
            return handler

        return add


def refusal_page(visit: Visit, refusal: Refusal) -> Response:
    status = refusal.status if isinstance(refusal, Refused) else _STATUS_OF.get(refusal.reason.code, 400)
    visit.is_live = False
    response = visit.page("refused.html", reason=refusal.reason, status=status)
    response.status_code = status
    return response


async def is_signed_in(visit: Visit) -> bool:
    try:
        visit.me = await visit.api.get("/me")
    except Refused as refused:
        if refused.status != 401:
            raise
    return visit.me is not None


async def _show(visit: Visit, handle: Handle) -> Response:
    if not await is_signed_in(visit):
        return visit.go_to(url("/sign-in", next=None if visit.here == "/" else visit.here))
    if not visit.wants_events:
        visit.collect_message()
    return await handle()


async def _show_live(visit: Visit, handle: Handle) -> Response:
    async def again() -> Response:
        visit.me = await visit.api.get("/me")
        return await handle()

    visit.is_live = True
    if visit.wants_events and await is_signed_in(visit):
        return live.stream(live.versions_of(visit, again))
    if visit.wants_events:
        return Response(live.event("gone"), media_type="text/event-stream")
    return await _show(visit, handle)


async def _take_form(visit: Visit, handle: Handle) -> Response:
    is_ours = is_from_our_pages(visit.request)
    if is_ours is False:
        raise _FROM_ELSEWHERE
    if not await is_signed_in(visit):
        visit.form = Typed.parse(await _body_of(visit.request, LARGEST_FROM_A_STRANGER) or b"")
        raise Refusal("unauthenticated", "You are no longer signed in, so nothing was changed.")
    if (body := await _body_of(visit.request, LARGEST_FORM)) is None:
        raise Refusal("invalid", "A form may hold at most 2Mi. Go back and shorten it, or use the command line.")
    visit.form = Typed.parse(body)
    if not has_form_token(visit.session, visit.form.text("_token")):
        if not is_ours:
            raise _FROM_ELSEWHERE
        return _send_back(visit, _STALE)
    try:
        return await handle()
    except Refusal as refusal:
        return _send_back(visit, refusal.reason)


def _send_back(visit: Visit, reason: Reason) -> Response:
    """A preview's answer is not followed to any page."""
    return Response(status_code=204) if "dibs-preview" in visit.request.headers else visit.send_back(reason)


async def _body_of(request: Request, most: int) -> bytes | None:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > most:
            return None
    return bytes(body)
