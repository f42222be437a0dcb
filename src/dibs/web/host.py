"""All that the pages know of the server that they are in."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from dibs.web.provider_port import Provider


class Question(NamedTuple):
    method: str
    path: str
    query: str
    headers: Mapping[str, str]
    body: bytes


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]  # By their names in lower case.
    body: bytes


class Host(Protocol):
    site_id: str
    is_secure: bool  # Whether browsers come by HTTPS.
    services_origin: str  # With a * for the service.

    @property
    def redeem(self) -> Callable[[str], Awaitable[str]]:
        """Spends a link's ticket, and gives a session's secret."""

    @property
    def sign_out(self) -> Callable[[str], Awaitable[None]]: ...

    @property
    def turn_after(self) -> Callable[[int], Awaitable[None]]:
        """Waits until `turns` has passed this, or the server is stopping."""

    @property
    def turns(self) -> int:
        """Goes up whenever anything may have changed."""

    @property
    def is_stopping(self) -> bool: ...

    @property
    def provider(self) -> "Provider | None": ...

    async def ask(self, session: str, question: Question) -> Answer:
        """Of the API, as whoever has this session."""
