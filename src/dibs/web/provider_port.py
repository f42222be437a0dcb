"""All that the pages know of a site's sign-in provider."""

from collections.abc import Mapping
from typing import Protocol

BEGIN_PATH, CALLBACK_PATH = "/sign-in/provider", "/sign-in/callback"


class Provider(Protocol):
    """`browser` is a secret in a cookie, so that only the browser that began can finish."""

    @property
    def name(self) -> str:
        """For the button."""

    @property
    def begin_url(self) -> str:
        """On the host that the provider sends browsers back to, since that is where the cookie has to be."""

    async def begin(self, browser: str, *, afresh: bool) -> str:
        """Where to send the browser. With `afresh`, the provider asks who it is even if it knows."""

    async def finish(self, browser: str, answer: Mapping[str, str]) -> str:
        """A session's secret. A refusal of someone whom the provider knows has their `claim` and `identity`."""
