"""The server's side of the authorization code flow: all that it says to the provider."""

import asyncio
import base64
import json
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import aiohttp

from dibs.core.reasons import Refusal, blanked
from dibs.core.text.units import MIB
from dibs.server.auth.challenges import Challenge
from dibs.server.auth.claims import Claims
from dibs.server.auth.id_tokens import Unsound, claims_of
from dibs.server.auth.settings import ProviderSettings, is_confidential

PATIENCE = 10
LARGEST_ANSWER = MIB
# Anyone can begin a sign-in, and should not be able to flood the provider or the log that way.
DISCOVERY_LASTS, MOST_CALLS_AT_ONCE, LOG_PAUSE = 60, 16, 1

log = logging.getLogger(__name__)


class Discovered(NamedTuple):
    issuer: str  # As the provider spells it, which may be with a slash at the end.
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None
    takes_basic_auth: bool


class Exchange:
    def __init__(self, settings: ProviderSettings, redirect_uri: str, patience: float = PATIENCE) -> None:
        self._settings, self._redirect_uri, self._patience = settings, redirect_uri, patience
        self._discovered: Discovered | None = None
        self._discovered_at = self._logged_at = -math.inf
        self._calls = asyncio.Semaphore(MOST_CALLS_AT_ONCE)

    async def authorization_url(self, challenge: Challenge, *, afresh: bool = False) -> str:
        endpoint = (await self._discover()).authorization_endpoint
        query = {
            "response_type": "code",
            "client_id": self._settings.client_id,
            "redirect_uri": self._redirect_uri,
            "scope": " ".join(self._settings.scopes),
            "state": challenge.state,
            "nonce": challenge.nonce,
            "code_challenge": challenge.verifier_hash,
            "code_challenge_method": "S256",
        } | ({"prompt": "login"} if afresh else {})
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query, quote_via=quote)}"

    async def claims(
        self, challenge: Challenge, answer: Mapping[str, str], are_enough: Callable[[Claims], bool]
    ) -> list[Claims]:
        """The ID token's, and those of userinfo if they are needed."""
        if answer.get("error") == "access_denied":
            raise Refusal("unauthenticated", f"The sign-in was cancelled, or not allowed: {_error_in(answer)}.")
        if not answer.get("code"):
            raise self._fault(f"did not sign you in: {_error_in(answer)}")
        provider = await self._discover()
        if answer.get("iss", provider.issuer) != provider.issuer:
            raise self._fault("is not the issuer that answered")
        tokens = await self._redeem(provider, answer["code"], challenge.verifier)
        if not isinstance(id_token := tokens.get("id_token"), str):
            raise self._fault("sent no ID token")
        keys = await self._ask("its keys", provider.jwks_uri)  # Each time, so a new one works and a withdrawn one not.
        try:
            client_id = self._settings.client_id
            claims = claims_of(id_token, keys, issuer=provider.issuer, client_id=client_id, nonce=challenge.nonce)
        except Unsound as unsound:
            raise self._fault(f"sent an ID token that cannot be trusted: {unsound}") from None
        if are_enough(claims) or provider.userinfo_endpoint is None:
            return [claims]
        bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
        userinfo = await self._ask("your details", provider.userinfo_endpoint, bearer)
        if userinfo.get("sub") != claims["sub"]:
            raise self._fault("sent the details of someone else")
        return [claims, userinfo]

    async def _discover(self) -> Discovered:
        if self._discovered is None or time.monotonic() > self._discovered_at + DISCOVERY_LASTS:
            found = await self._ask("its configuration", f"{self._settings.issuer}/.well-known/openid-configuration")
            self._discovered, self._discovered_at = self._checked(found), time.monotonic()
        return self._discovered

    def _checked(self, found: dict[str, Any]) -> Discovered:
        if found.get("issuer") not in (self._settings.issuer, f"{self._settings.issuer}/"):
            raise self._fault(f"calls itself {_brief(found.get('issuer'))}, which is not what --oidc-issuer says")
        addresses: dict[str, Any] = {name: found.get(name) for name in Discovered._fields[:-1]}
        for name, address in addresses.items():
            if not is_confidential(address) and (name, address) != ("userinfo_endpoint", None):
                raise self._fault(f"gives no https address as its {name}")
        methods = str(found.get("token_endpoint_auth_methods_supported"))
        return Discovered(
            **addresses, takes_basic_auth="client_secret_basic" in methods or "client_secret_post" not in methods
        )

    async def _redeem(self, provider: Discovered, code: str, verifier: str) -> dict[str, Any]:
        client_id, secret, headers = self._settings.client_id, self._settings.client_secret, {}
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        form["redirect_uri"] = self._redirect_uri
        if secret and provider.takes_basic_auth:
            pair = f"{quote(client_id, safe='')}:{quote(secret, safe='')}"  # OAuth has both encoded first.
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        else:
            form |= {"client_id": client_id} | ({"client_secret": secret} if secret else {})
        return await self._ask("tokens", provider.token_endpoint, headers, form)

    async def _ask(
        self, what: str, url: str, headers: Mapping[str, str] | None = None, form: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        try:
            async with asyncio.timeout(self._patience), self._calls:
                status, answer = await _fetch(url, {"Accept": "application/json", **(headers or {})}, form)
        except TimeoutError:
            raise self._fault(f"did not answer within {self._patience:g} s", passing=True) from None
        except aiohttp.ClientConnectorCertificateError:
            raise self._fault("has a certificate that this server does not trust") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__  # Its whole text may quote the request.
            raise self._fault("cannot be reached", passing=True, cause=cause) from None
        if status == 200 and answer is not None and "error" not in answer:
            return answer
        if answer and answer.get("error") == "invalid_grant":
            raise Refusal("unauthenticated", "That sign-in has expired, or has been used already. Try again.")
        if answer and answer.get("error") == "invalid_client":
            raise self._fault("does not accept this server's client id and secret")
        said = _error_in(answer) if answer and "error" in answer else f"status {status}"
        said = "something other than a JSON object of up to 1Mi" if status == 200 and answer is None else said
        raise self._fault(f"was asked for {what}, and answered with {said}", passing=status >= 500 or status == 429)

    def _fault(self, what: str, *, passing: bool = False, cause: str = "") -> Refusal:
        """The cause is for the log alone, since it may give away addresses inside the network."""
        problem = f"The sign-in provider at {self._settings.name} {what}."
        if time.monotonic() > self._logged_at + LOG_PAUSE:
            log.warning("%s", f"{problem} {cause}".strip())
            self._logged_at = time.monotonic()
        return Refusal("unavailable", f"{problem} {'Try again in a moment.' if passing else 'Tell an administrator.'}")


async def _fetch(
    url: str, headers: Mapping[str, str], form: Mapping[str, str] | None
) -> tuple[int, dict[str, Any] | None]:
    """It follows no redirect, which could take the secret elsewhere. HTTPS_PROXY is heeded."""
    async with (
        aiohttp.ClientSession(trust_env=url.startswith("https:")) as session,
        session.request("POST" if form else "GET", url, headers=headers, data=form, allow_redirects=False) as response,
    ):
        body = bytearray()
        while len(body) <= LARGEST_ANSWER and (piece := await response.content.readany()):
            body += piece
    try:
        answer = json.loads(body) if len(body) <= LARGEST_ANSWER else None
    except (ValueError, RecursionError):
        answer = None
    return response.status, answer if isinstance(answer, dict) else None


def _error_in(answer: Mapping[str, object]) -> str:
    error, description = _brief(answer.get("error") or "no reason"), answer.get("error_description")
    return f"{error} ({_brief(description)})" if description else error


def _brief(said: object) -> str:
    """Fit for one line of the log."""
    return blanked(str(said)[:200]).strip()
