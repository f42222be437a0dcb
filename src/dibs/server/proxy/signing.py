"""Short claims that a browser can carry but not alter."""

import base64
import hmac
import json
import secrets
from typing import NamedTuple


class Claim(NamedTuple):
    user: str
    expires: float
    nonce: str


class Signer:
    """What is signed for one purpose or service is worthless for any other."""

    def __init__(self, key: bytes, purpose: str, lifetime: float) -> None:
        self._key = hmac.digest(key, f"proxy {purpose}".encode(), "sha256")
        self._lifetime = lifetime

    def sign(self, service: int, user: str, now: float) -> str:
        claim = Claim(user, int(now + self._lifetime), secrets.token_urlsafe(9))
        body = _encoded(json.dumps(claim).encode())
        return f"{body}.{self._signature(service, body)}"

    def verify(self, service: int, text: str, now: float) -> Claim | None:
        body, _, signature = text.partition(".")
        if not text.isascii() or not hmac.compare_digest(signature, self._signature(service, body)):
            return None
        claim = Claim(*json.loads(base64.urlsafe_b64decode(body + "==")))
        return claim if now < claim.expires else None

    def _signature(self, service: int, body: str) -> str:
        return _encoded(hmac.digest(self._key, f"{service} {body}".encode(), "sha256"))


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
