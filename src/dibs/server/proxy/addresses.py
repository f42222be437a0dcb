"""Each service's own origin, and the links and cookies that admit a browser to it."""

import re
from urllib.parse import urlsplit

from dibs.server.proxy.signing import Signer

SIGN_IN_PATH = "/.dibs/sign-in"
LINK_LIFETIME = 5 * 60
COOKIE_LIFETIME = 12 * 3600

_DEFAULT_PORTS = {"http": 80, "https": 443}
_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"


def parse_base_url(text: str) -> str:
    """The URL that services become subdomains of, spelled as a browser spells an origin."""

    def unusable(problem: str) -> ValueError:
        return ValueError(f"{text!r} {problem}. Write it like https://apps.lab.example or http://localhost:8643.")

    try:
        parts = urlsplit(text.strip())
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise unusable("has a host or port that cannot be read") from None
    if parts.scheme not in _DEFAULT_PORTS or not parts.netloc:
        raise unusable("does not start with http:// or https:// and a host name")
    if ":" in host or host.rpartition(".")[2].isdigit():
        raise unusable("has an IP address, but each service needs a subdomain, which only a name can have")
    if parts.path not in ("", "/") or parts.query or parts.fragment:
        raise unusable("has a path, but each service gets a subdomain instead")
    if "@" in parts.netloc or port == 0 or not re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", host):
        raise unusable("is not a plain host name and port")
    return f"{parts.scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}")


class Addresses:
    def __init__(self, base_url: str, key: bytes) -> None:
        self.scheme, _, self._authority = parse_base_url(base_url).partition("://")
        # Any port will do, since an SSH tunnel may have changed it.
        domain = re.escape(self._authority.partition(":")[0])
        self._host_pattern = re.compile(rf"s(0|[1-9][0-9]{{0,17}})\.{domain}(?::[0-9]+)?")
        self._tickets = Signer(key, "ticket", LINK_LIFETIME)
        self._cookies = Signer(key, "cookie", COOKIE_LIFETIME)
        self._spent: dict[str, float] = {}  # Tickets' nonces, each until it would have expired anyway.

    @property
    def cookie_name(self) -> str:
        return "__Host-dibs-visitor" if self.scheme == "https" else "dibs-visitor"

    def url_of(self, service: int) -> str:
        return f"{self.scheme}://s{service}.{self._authority}/"

    def service_at(self, host: str) -> int | None:
        match = self._host_pattern.fullmatch(host.lower())
        return int(match[1]) if match else None

    def link_for(self, service: int, user: str, now: float) -> str:
        """Good for a few minutes and, within one run of the server, for one use."""
        return f"{self.url_of(service).rstrip('/')}{SIGN_IN_PATH}?ticket={self._tickets.sign(service, user, now)}"

    def redeem(self, service: int, ticket: str, now: float) -> str | None:
        """Spends a link's ticket, and says whose it was."""
        claim = self._tickets.verify(service, ticket, now)
        if claim is None or claim.nonce in self._spent:
            return None
        self._spent = {nonce: expires for nonce, expires in self._spent.items() if expires > now}
        self._spent[claim.nonce] = claim.expires
        return claim.user

    def cookie_for(self, service: int, user: str, now: float) -> str:
        """The value of a Set-Cookie header."""
        cookie = f"{self.cookie_name}={self._cookies.sign(service, user, now)}"
        secure = "; Secure" if self.scheme == "https" else ""
        return f"{cookie}; Path=/; Max-Age={COOKIE_LIFETIME}; HttpOnly; SameSite=Lax{secure}"

    def user_with_cookie(self, service: int, value: str, now: float) -> str | None:
        claim = self._cookies.verify(service, value, now)
        return claim.user if claim else None
