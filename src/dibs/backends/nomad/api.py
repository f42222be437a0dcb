"""Nomad's HTTP API. A Nomad server takes at most 100 connections from one address, so few are open at once."""

import asyncio
import json
import re
import ssl
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp

from dibs.backends.engines.redacting import LONGEST_MESSAGE
from dibs.core.reasons import Refusal

Json = dict[str, Any]

AT_ONCE, AT_ONCE_ON_A_NODE = 12, 4  # A node that has gone silent must not hold up the others.
PATIENCE, NODE_PATIENCE, WATCH_FOR, WATCH_PATIENCE = 15, 8, 3, 4
LONGEST_ERROR = 2 * LONGEST_MESSAGE  # So that the cut which shows is made when a job's variables are taken out.
_GONE_FROM_ITS_NODE = re.compile(rb"Unknown allocation|no such file or directory")


class NomadError(Exception):
    """The text is a sentence for people. With no status, Nomad did not answer."""

    def __init__(self, message: str, status: int | None = None, body: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.body = status, body


class NotLetIn(NomadError):
    """Trying again will not help until someone changes a token, a policy or a certificate."""


class Absent(NomadError):
    """Nomad itself says that there is no such thing. It also answers 404 for a node out of reach, as proxies do."""


class Answer(NamedTuple):
    body: bytes
    raft_index: int


class Api:
    _session: aiohttp.ClientSession  # Set by `open`.

    def __init__(self, url: str, environment: Mapping[str, str], in_touch: Callable[[], bool]) -> None:
        self.url = _checked(url)
        self.namespace = environment.get("NOMAD_NAMESPACE") or "default"
        self._in_touch = in_touch
        self._token = environment.get("NOMAD_TOKEN", "").strip()
        if not re.fullmatch("[!-~]*", self._token):
            raise Refusal("invalid", "NOMAD_TOKEN holds more than a token. Set it to the token's Secret ID alone.")
        self._scope = {"namespace": self.namespace}
        if region := environment.get("NOMAD_REGION"):
            self._scope["region"] = region
        self._tls = _tls_context(environment) if self.url.startswith("https") else None
        self._server_name = (environment.get("NOMAD_TLS_SERVER_NAME") or None) if self._tls else None
        self._turn = asyncio.Semaphore(AT_ONCE)
        self._turn_on = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(AT_ONCE_ON_A_NODE))

    def open(self) -> None:
        connector = aiohttp.TCPConnector(ssl=self._tls or True)
        headers = {"X-Nomad-Token": self._token} if self._token else {}
        self._session = aiohttp.ClientSession(connector=connector, headers=headers)

    async def close(self) -> None:
        await self._session.close()

    async def get(self, path: str, /, *, node: str | None = None, **query: str | int) -> Any:
        """None if there is no such thing."""
        try:
            return self.parse(await self.read(path, node=node, **query))
        except Absent:
            return None

    async def read(self, path: str, /, *, node: str | None = None, **query: str | int) -> bytes:
        """`node` names the client that Nomad will pass the request on to."""
        async with self._turn_on[node] if node else nullcontext(), self._turn:
            return (await self._request("GET", path, query, None, NODE_PATIENCE if node else PATIENCE)).body

    async def change(
        self, method: str, path: str, body: Json | None = None, *, node: str | None = None, **query: str | int
    ) -> None:
        async with self._turn_on[node] if node else nullcontext(), self._turn:
            if not self._in_touch():
                raise NomadError("This server has lost touch with its site, and changes nothing meanwhile.")
            await self._request(method, path, query, body, NODE_PATIENCE if node else PATIENCE)

    async def watch(
        self, path: str, index: int, query: Mapping[str, str] | None = None, patience: float = WATCH_PATIENCE
    ) -> Answer:
        """Returns once the index has passed this one, or a few seconds have. It waits for no other request."""
        blocking = {"index": str(index), "wait": f"{WATCH_FOR}s"} if index else {}
        return await self._request(
            "GET", path, {**(query or {}), **blocking}, None, patience + (WATCH_FOR if index else 0)
        )

    def parse(self, body: bytes) -> Any:
        try:
            return json.loads(body)
        except ValueError:
            raise NomadError(f"What answers at {self.url} does not speak Nomad's API. Check the address.") from None

    async def _request(
        self, method: str, path: str, query: Mapping[str, str | int], body: Json | None, patience: float
    ) -> Answer:
        try:
            async with (
                asyncio.timeout(patience),
                self._session.request(
                    method,
                    f"{self.url}/v1/{path}",
                    params={**self._scope, **query},
                    json=body,
                    allow_redirects=False,
                    server_hostname=self._server_name,
                ) as response,
            ):
                content = await response.read()
        except aiohttp.ClientSSLError as error:
            advice = "Check NOMAD_CACERT, NOMAD_TLS_SERVER_NAME, and that it uses TLS at all"
            raise NotLetIn(f"No secure connection to Nomad at {self.url}: {error.os_error}. {advice}.") from None
        except (aiohttp.ClientError, OSError) as error:
            cause = str(error) or "it has not answered in time"
            raise NomadError(f"Nomad at {self.url} cannot be reached: {cause}.") from None
        if response.status not in (HTTPStatus.OK, HTTPStatus.NO_CONTENT):
            raise self._error(path, response, content)
        return Answer(content, int(response.headers.get("X-Nomad-Index", 0)))

    def _error(self, path: str, response: aiohttp.ClientResponse, body: bytes) -> NomadError:
        status, said = response.status, " ".join(body[:LONGEST_ERROR].decode(errors="replace").split()).rstrip(".")
        if self._token:
            said = said.replace(self._token, "$NOMAD_TOKEN")
        is_own = _GONE_FROM_ITS_NODE.search(body) if path.startswith("client/") else "X-Nomad-Index" in response.headers
        if status == HTTPStatus.NOT_FOUND and is_own:
            return Absent(f"Nomad says: {said}.", status, body)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            advice = f"Set NOMAD_TOKEN to one with the policy in docs/topics/nomad.md, for namespace {self.namespace}"
            return NotLetIn(f"Nomad at {self.url} does not allow /v1/{path}: {said}. {advice}.", status)
        if status == HTTPStatus.TOO_MANY_REQUESTS and "concurrent connections" in said:
            advice = "Raise its limits.http_max_conns_per_client, or close others"
            return NomadError(f"Nomad at {self.url} has too many connections from this address. {advice}.", status)
        return NomadError(f"Nomad at {self.url} answered {status}: {said}.", status, body)


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return url.rstrip("/")
    except ValueError:
        pass
    raise Refusal("invalid", "That is not Nomad's address. Write it like http://nomad.example.org:4646.")


def _tls_context(environment: Mapping[str, str]) -> ssl.SSLContext:
    authority, folder, certificate, key = (
        environment.get(f"NOMAD_{name}") or None for name in ("CACERT", "CAPATH", "CLIENT_CERT", "CLIENT_KEY")
    )
    try:
        context = ssl.create_default_context(cafile=authority, capath=folder)
        if certificate:
            context.load_cert_chain(certificate, key)
    except OSError as error:
        named = "NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY"
        raise Refusal("invalid", f"Nomad's certificates cannot be read ({error}). Check {named}.") from None
    return context
