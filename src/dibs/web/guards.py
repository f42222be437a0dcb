"""What keeps other sites out of a browser's session: its cookie, the check on forms, and the headers on every page."""

import hmac

from starlette.requests import Request
from starlette.responses import Response

from dibs.web.host import Host

SESSION_COOKIE = "session"


class Cookies:
    def __init__(self, host: Host) -> None:
        self._is_secure = host.is_secure
        # A browser keeps one jar for all of a host's ports, and a machine may have several servers.
        self._prefix = f"{'__Host-' if host.is_secure else ''}dibs-{host.site_id}-"

    def read(self, request: Request, name: str) -> str:
        return request.cookies.get(self._prefix + name, "")

    def write(self, response: Response, name: str, value: str, lasts: int | None = None) -> None:
        """With no time, it goes when the browser closes."""
        response.set_cookie(self._prefix + name, value, lasts, secure=self._is_secure, httponly=True, samesite="lax")

    def drop(self, response: Response, name: str) -> None:
        self.write(response, name, "", lasts=0)


def form_token(session: str) -> str:
    return hmac.digest(session.encode(), b"form", "sha256").hex()


def has_form_token(session: str, sent: str) -> bool:
    return hmac.compare_digest(form_token(session).encode(), sent.encode())


def is_from_our_pages(request: Request) -> bool | None:
    """By the browser's own word, if it gives one. A notebook on a subdomain is the same site, but not ours."""
    if (site := request.headers.get("sec-fetch-site")) is not None:
        return site == "same-origin"
    if (origin := request.headers.get("origin")) is not None:  # All that is sent to a plain HTTP host.
        return origin.partition("://")[2] == request.headers.get("host")
    return None


def safety_headers(host: Host) -> dict[str, str]:
    policy = [
        "default-src 'none'",
        *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
        f"form-action 'self' {host.services_origin}",  # The button that opens a notebook redirects there.
        "base-uri 'none'",
        "frame-ancestors 'none'",
    ]
    return {
        "Content-Security-Policy": "; ".join(policy),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
