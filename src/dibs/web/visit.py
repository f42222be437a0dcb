"""What every page is given."""

from collections.abc import Sequence
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from dibs.core.reasons import Reason
from dibs.web.addresses import local, url
from dibs.web.api import Api, Json
from dibs.web.drawing import draw
from dibs.web.forms import Form, Typed
from dibs.web.guards import SESSION_COOKIE, Cookies, form_token
from dibs.web.host import Host
from dibs.web.messages import Message, Messages
from dibs.web.pacing import Pacer


class Shared(NamedTuple):
    """By all visits."""

    host: Host
    cookies: Cookies
    messages: Messages
    pacer: Pacer


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        shared: Shared = request.app.state.shared
        self.host, self.cookies, self._messages, self.pacer = shared
        self.session = self.cookies.read(request, SESSION_COOKIE)
        self.api = Api(self.host, self.session)
        self.query, self.form = Typed(request.query_params.multi_items()), Typed()
        self.me: Json = None  # As GET /me has it, once they are known to be signed in.
        self.message = Message()
        self.is_live = False

    @property
    def path(self) -> str:
        return url("/".join("{}" for _ in self._segments), *self._segments)

    @property
    def _segments(self) -> list[str]:
        return str(self.request.scope["path"]).split("/")

    @property
    def here(self) -> str:
        """The page that is being shown, or that a form was sent from."""
        return local(self.form.text("_page")) if self.request.method == "POST" else self.here_with()

    def here_with(self, **changes: object) -> str:
        """None takes a name out of the query."""
        return url(self.path, **{name: self.query.all(name) for name, _ in self.query.pairs} | changes)

    @property
    def wants_events(self) -> bool:
        return self.request.headers.get("accept") == "text/event-stream"

    @property
    def form_token(self) -> str:
        return form_token(self.session)

    @property
    def theme(self) -> str:
        return self.request.cookies.get("dibs-theme", "")

    def form_named(self, name: str) -> Form:
        refused = self.message.refused
        return refused if refused and refused.name == name else Form(name)

    def collect_message(self) -> None:
        self.message = self._messages.collect(self.session)

    def page(self, template: str, /, **context: object) -> Response:
        return HTMLResponse(draw(template, {"visit": self, "me": self.me, **context}))

    def go_to(self, address: str, *notices: str, warnings: Sequence[str] = ()) -> Response:
        if notices or warnings:
            self._messages.leave(self.session, Message(notices, warnings))
        return RedirectResponse(address, 303)

    def go_back(self, *notices: str, warnings: Sequence[str] = ()) -> Response:
        return self.go_to(self.here, *notices, warnings=warnings)

    def send_back(self, reason: Reason | None) -> Response:
        """To the form, as it was typed."""
        self._messages.leave(self.session, Message(refused=Form(self.form.text("_form"), self.form, reason)))
        return self.go_back()

    def signed_in(self, session: str, going_to: str) -> Response:
        response = self.go_to(local(going_to))
        self.cookies.write(response, SESSION_COOKIE, session)
        return response
