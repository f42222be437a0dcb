"""The HTTP client that talks to replicas, with all of its helpfulness turned off."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator, Sequence

import aiohttp
from aiohttp.client_proto import ResponseHandler
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from dibs.core.jobs.ids import AttemptId, JobId
from dibs.server.proxy.headers import credentials
from dibs.server.proxy.switchboard import Switchboard

LONGEST_HEADER = 64 * 1024
LARGEST_MESSAGE = 128 * 1024 * 1024  # A WebSocket message is held whole, in the scheduler's own memory.
CONNECT_TIMEOUT = 10

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Declined(Exception):
    """The replica answered a WebSocket handshake with an ordinary response."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.response = response


class ServiceSocket(aiohttp.ClientWebSocketResponse):
    @property
    def handshake_headers(self) -> CIMultiDictProxy[str]:
        return self._response.headers


class Upstream:
    def __init__(self, switchboard: Switchboard) -> None:
        self._switchboard = switchboard
        self._session = aiohttp.ClientSession(
            connector=_Connector(switchboard),
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_TIMEOUT),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_line_size=LONGEST_HEADER,
            max_field_size=LONGEST_HEADER,
            middlewares=(_keep_declined_handshake, _refuse_nonsense),
            ws_response_class=ServiceSocket,
        )

    async def request(
        self, replica: AttemptId, method: str, target: str, headers: CIMultiDict[str], body: AsyncIterator[bytes] | None
    ) -> aiohttp.ClientResponse:
        url = _url(replica, target)
        return await self._session.request(method, url, headers=headers, data=body, allow_redirects=False)

    async def open_socket(
        self, replica: AttemptId, target: str, headers: CIMultiDict[str], protocols: Sequence[str]
    ) -> ServiceSocket:
        opened = await self._session.ws_connect(
            _url(replica, target),
            headers=headers,
            protocols=protocols,
            autoclose=False,
            autoping=False,
            max_msg_size=LARGEST_MESSAGE,
        )
        assert isinstance(opened, ServiceSocket)
        return opened

    async def check(self, replica: AttemptId, path: str, timeout: float) -> str | None:
        headers = CIMultiDict(credentials(self._switchboard.secret_of(replica)), Host="localhost")
        target = URL("http://localhost/" + path.removeprefix("/")).raw_path_qs  # Quoted, since a person wrote it.
        try:
            async with asyncio.timeout(timeout), await self.request(replica, "GET", target, headers, None) as response:
                return None if 200 <= response.status < 400 else f"GET {path} answered {response.status}"
        except TimeoutError:
            return f"GET {path} had no answer in {timeout:g}s"
        except aiohttp.ClientConnectorError:
            return f"GET {path} found nothing listening"
        except aiohttp.ClientError:
            return f"GET {path} had no valid HTTP answer"

    async def close(self) -> None:
        await self._session.close()


def _url(replica: AttemptId, target: str) -> URL:
    """aiohttp pools connections by host, so the host names the attempt. As a path, the query is left just as it is."""
    return URL.build(scheme="http", host=f"replica-{replica.job}-{replica.attempt}", path=target, encoded=True)


class _Connector(aiohttp.BaseConnector):
    def __init__(self, switchboard: Switchboard) -> None:
        super().__init__(limit=0)
        self._switchboard = switchboard

    async def _create_connection(self, req: aiohttp.ClientRequest, traces: object, timeout: object) -> ResponseHandler:
        _, job, attempt = req.host.split("-")
        try:
            connection = await self._switchboard.connect(AttemptId(JobId.parse(job), int(attempt)))
            if connection.family == socket.AF_UNIX:
                _, protocol = await self._loop.create_unix_connection(self._factory, sock=connection)
            else:
                _, protocol = await self._loop.create_connection(self._factory, sock=connection)
        except OSError as error:
            raise aiohttp.ClientConnectorError(req.connection_key, error) from error
        return protocol


async def _keep_declined_handshake(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Left alone, ws_connect discards a refusal's body and follows a redirect, even to another replica's host."""
    response = await send(request)
    if "Upgrade" in request.headers and response.status != 101:
        raise Declined(response)
    return response


async def _refuse_nonsense(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp's client reads answers that cannot be passed on."""
    response = await send(request)
    head = "".join([response.reason or "", *response.headers, *response.headers.values()])
    if _CONTROL_CHARACTER.search(head) or (response.status < 200 and "Upgrade" not in request.headers):
        response.close()
        raise aiohttp.ClientResponseError(response.request_info, ())
    return response
