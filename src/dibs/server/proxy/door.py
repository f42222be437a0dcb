"""Who a visitor is, and whether they may come in. Turn-aways are raised as pages."""

from typing import NamedTuple

from aiohttp import web

from dibs.core.reasons import Refusal
from dibs.server.proxy import headers, pages
from dibs.server.proxy.addresses import Addresses
from dibs.server.proxy.switchboard import Destination, Switchboard


class Admitted(NamedTuple):
    service: int
    user: str
    destination: Destination


class Door:
    def __init__(self, addresses: Addresses, switchboard: Switchboard) -> None:
        self._addresses = addresses
        self._switchboard = switchboard

    def admit(self, request: web.BaseRequest) -> Admitted:
        service = self._service_for(request)
        if token := headers.api_token_in(request.headers):
            try:
                user = self._switchboard.user_with(token)
            except Refusal:
                raise pages.bad_token() from None
        elif known := self._user_by_cookie(request, service):
            # Services are all one site to a browser, so SameSite does not keep them from each other.
            if self._is_from_another_origin(request) and not _is_plain_navigation(request):
                raise pages.from_another_origin()
            user = known
        else:
            raise pages.not_signed_in()
        return Admitted(service, user, self._look_up(service, user))

    def sign_in(self, request: web.BaseRequest) -> web.HTTPException:
        """Always a redirect, so that the ticket leaves the address bar before any of the service's code runs."""
        service, now = self._service_for(request), self._switchboard.now()
        if request.method != "GET":  # A link checker's HEAD should not spend the ticket.
            raise pages.not_signed_in()
        if user := self._addresses.redeem(service, request.query.get("ticket", ""), now):
            self._look_up(service, user)
            return pages.signed_in(self._addresses.cookie_for(service, user, now))
        if self._user_by_cookie(request, service):  # The same link, clicked twice.
            return pages.signed_in(None)
        raise pages.stale_link()

    def _service_for(self, request: web.BaseRequest) -> int:
        service = self._addresses.service_at(request.headers.get("Host", ""))
        if service is None:
            raise pages.no_such_address()
        return service

    def _look_up(self, service: int, user: str) -> Destination:
        try:
            return self._switchboard.look_up(service, user)
        except Refusal:
            raise pages.not_theirs(user) from None

    def _user_by_cookie(self, request: web.BaseRequest, service: int) -> str | None:
        """Tries each: a sibling's script can plant a cookie of the same name, and that should lock nobody out."""
        now = self._switchboard.now()
        for pair in headers.cookies_in(request.headers):
            name, _, value = pair.partition("=")
            if name == self._addresses.cookie_name and (user := self._addresses.user_with_cookie(service, value, now)):
                return user
        return None

    def _is_from_another_origin(self, request: web.BaseRequest) -> bool:
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
        if site not in (None, "none", "same-origin"):
            return True
        if origin == "null":  # Which a page's own form sends too, under Referrer-Policy: no-referrer.
            return site != "same-origin"
        return origin is not None and origin.lower() != f"{self._addresses.scheme}://{request.headers['Host']}".lower()


def _is_plain_navigation(request: web.BaseRequest) -> bool:
    """Following a link: not a form's POST, a frame or a WebSocket."""
    return (
        request.method in ("GET", "HEAD")
        and request.headers.get("Sec-Fetch-Mode") == "navigate"
        and request.headers.get("Sec-Fetch-Dest") == "document"
        and "Upgrade" not in request.headers
    )
