"""Which headers cross the proxy, in each direction."""

import re
from collections.abc import Iterator

from aiohttp import web
from multidict import CIMultiDict, MultiMapping

_HOP_BY_HOP = frozenset(
    [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ]
)
# What an app takes to be the proxy's word. CGI and WSGI read "_" as "-".
_VOUCHING = re.compile(r"dibs[-_].*|x[-_]forwarded[-_].*|forwarded|x[-_]real[-_]ip|x[-_]scheme", re.IGNORECASE)
# A browser sends a nameless cookie back as its bare value, so "=dibs-visitor=x" is one too.
_DIBS_COOKIE = re.compile(r"[\s=]*(?:__host-|__secure-)?dibs", re.IGNORECASE)
_DIBS_AUTHORIZATION = re.compile(r"(?:(\S+)\s+)?(dibs_.*)")


def api_token_in(headers: MultiMapping[str]) -> str | None:
    for value in headers.getall("Authorization", ()):
        match = _DIBS_AUTHORIZATION.match(value)
        if match and (match[1] or "").lower() == "bearer":
            return match[2].strip()
    return None


def cookies_in(headers: MultiMapping[str]) -> list[str]:
    """As "name=value", unparsed: a parser would re-quote some and lose those that share a name."""
    return [pair.strip() for line in headers.getall("Cookie", ()) for pair in line.split(";") if pair.strip()]


def credentials(secret: str) -> dict[str, str]:
    """How a replica knows that it is Dibs calling. Jupyter checks the second."""
    return {"Dibs-Secret": secret, "Authorization": f"token {secret}"}


def for_service(request: web.BaseRequest, scheme: str, user: str, secret: str) -> CIMultiDict[str]:
    headers = CIMultiDict(
        (name, value)
        for name, value in _end_to_end(request.headers)
        if name.lower() not in ("cookie", "expect")
        and not _VOUCHING.fullmatch(name)
        and (name.lower() != "authorization" or _is_the_apps_own(value))
    )
    if cookies := [pair for pair in cookies_in(request.headers) if not _DIBS_COOKIE.match(pair)]:
        headers["Cookie"] = "; ".join(cookies)
    headers["Host"] = headers["X-Forwarded-Host"] = request.headers["Host"]
    headers["X-Forwarded-For"] = request.remote or "unknown"
    headers["X-Forwarded-Proto"] = scheme
    headers["Dibs-User"] = user
    for name, value in credentials(secret).items():
        headers.setdefault(name, value)
    return headers


def for_visitor(answered: MultiMapping[str]) -> CIMultiDict[str]:
    headers: CIMultiDict[str] = CIMultiDict()
    for name, value in _end_to_end(answered):
        if name.lower() == "set-cookie":
            if not _DIBS_COOKIE.match(value):
                headers.add(name, _host_only(value))
        # Browsers clear cookies for the whole domain, which would sign the visitor out of every service.
        elif not (name.lower() == "clear-site-data" and ("cookies" in value or "*" in value)):
            headers.add(name, value)
    return headers


def without_handshake(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    """Each side of the proxy negotiates a WebSocket of its own."""
    return CIMultiDict(
        (name, value) for name, value in headers.items() if not name.lower().startswith("sec-websocket-")
    )


def listed_in(headers: MultiMapping[str], name: str) -> list[str]:
    return [item.strip() for line in headers.getall(name, ()) for item in line.split(",") if item.strip()]


def _is_the_apps_own(authorization: str) -> bool:
    """Not a Dibs token under any scheme, nor the secret of an earlier replica, which a Jupyter tab keeps sending."""
    return not (_DIBS_AUTHORIZATION.match(authorization) or authorization.lower().startswith("token "))


def _end_to_end(headers: MultiMapping[str]) -> Iterator[tuple[str, str]]:
    dropped = _HOP_BY_HOP.union(name.lower() for name in listed_in(headers, "Connection"))
    return ((name, value) for name, value in headers.items() if name.lower() not in dropped)


def _host_only(set_cookie: str) -> str:
    """With a Domain, the cookie would reach the service's siblings."""
    pair, *attributes = set_cookie.split(";")
    return ";".join([pair, *(each for each in attributes if each.partition("=")[0].strip().lower() != "domain")])
