"""What ties a provider's answer to the browser that asked. Nothing is stored, so any server can take the answer."""

import base64
import hashlib
import hmac
import re
import secrets
from typing import NamedTuple

from dibs.core.reasons import Refusal
from dibs.core.text.units import MINUTE

LIFETIME = 15 * MINUTE


class Challenge(NamedTuple):
    state: str
    nonce: str
    verifier: str  # For PKCE. The browser never sees it.

    @property
    def verifier_hash(self) -> str:
        return _encoded(hashlib.sha256(self.verifier.encode()).digest())


class Challenges:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def issue(self, browser: str, now: float) -> Challenge:
        return self._derived(browser, f"{int(now + LIFETIME)}-{secrets.token_hex(16)}")

    def recall(self, browser: str, state: str, now: float) -> Challenge:
        parts = re.fullmatch(r"(([0-9]{1,12})-[0-9a-f]{32})-[A-Za-z0-9_-]+", state)
        if not (browser and parts and hmac.compare_digest(state, (found := self._derived(browser, parts[1])).state)):
            message = "That sign-in did not begin in this browser, or the browser keeps no cookies. Try again."
            raise Refusal("unauthenticated", message)
        if now >= int(parts[2]):
            raise Refusal("unauthenticated", "That sign-in took more than 15 minutes. Try again.")
        return found

    def _derived(self, browser: str, seed: str) -> Challenge:
        state, nonce, verifier = (
            _encoded(hmac.digest(self._key, f"{purpose} {seed} {browser}".encode(), "sha256"))
            for purpose in Challenge._fields
        )
        return Challenge(f"{seed}-{state}", nonce, verifier)


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
