"""A real proxy on loopback, with real apps on Unix sockets behind a small switchboard."""

import asyncio
import functools
import inspect
import socket
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import uvloop
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.reasons import Refusal
from dibs.server.proxy.addresses import Addresses
from dibs.server.proxy.front import Proxy
from dibs.server.proxy.switchboard import Destination

KEY = b"the site's secret"
NOTEBOOK, SIBLING = 12, 13
FIRST = AttemptId(JobId(100), 1)
PATIENCE = 30
CLOSED = web.RequestKey("closed", asyncio.Future)
ENDED = web.RequestKey("ended", asyncio.Event)


class Board:
    def __init__(self):
        self.time = 1_000_000.0
        self.tokens = {f"dibs_{user}": user for user in ("ada", "bo", "cy")}
        self.users = {NOTEBOOK: {"ada", "bo"}, SIBLING: {"ada"}}
        self.destination = Destination("ada/notebook", [FIRST], [], "running")
        self.sockets = {}
        self.traffic = Counter()
        self.connections = Counter()

    def now(self):
        return self.time

    def user_with(self, token):
        if token not in self.tokens:
            raise Refusal("unauthenticated", "A valid token is needed.")
        return self.tokens[token]

    def look_up(self, service, user):
        if user not in self.users.get(service, ()):
            raise Refusal("forbidden", "Not yours." if service in self.users else "No such service.")
        return self.destination

    async def connect(self, replica):
        if replica not in self.sockets:
            raise ConnectionRefusedError
        family, address = self.sockets[replica]
        connection = socket.socket(family)
        connection.connect(address)
        self.connections[replica] += 1
        return connection

    def secret_of(self, replica):
        return f"secret-{replica.job}-{replica.attempt}"

    def saw_traffic(self, replica):
        self.traffic[replica] += 1

    def set(self, **changes):
        self.destination = self.destination._replace(**changes)


class Rig:
    """Every replica runs `app`, which a test may replace. `seen` and `reached` list requests and where they went."""

    def __init__(self, stack, base_url):
        self._stack = stack
        self._folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = self.listener.getsockname()[1]
        self.base_url = base_url or f"http://localhost:{self.port}"
        self.board = Board()
        self.seen = []
        self.reached = []
        self.app = self._greet
        self.client = aiohttp.ClientSession(
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )
        stack.push_async_callback(self.client.close)

    def open_proxy(self):
        self.addresses = Addresses(self.base_url, KEY)
        self.proxy = Proxy(self.listener, self.addresses, self.board)
        self.proxy.open()

    async def add_replica(self, replica, family=socket.AF_UNIX):
        async def handle(request):
            self.seen.append(request)
            self.reached.append(replica)
            return await self.app(request)

        server = web.Server(handle, handler_cancellation=True, auto_decompress=False, max_field_size=2**16)
        listening = await asyncio.get_running_loop().create_server(server, sock=self._listen_as(replica, family))
        self._stack.push_async_callback(server.shutdown, 0.01)
        self._stack.callback(listening.close)

    async def answer_with(self, data):
        """Replaces the first replica with one that sends exactly these bytes and hangs up."""

        async def answer(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(data)
            writer.close()

        listening = await asyncio.start_server(answer, sock=self._listen_as(FIRST, socket.AF_INET))
        self._stack.callback(listening.close)

    def host(self, service=NOTEBOOK):
        return URL(self.addresses.url_of(service)).host_port_subcomponent

    def request(self, target="/", headers=(), *, method="GET", service=NOTEBOOK, user="ada", **options):
        """By `user`'s API token, unless that is None."""
        sent = self._headers(headers, service, user)
        return self.client.request(method, self._url(target), headers=sent, allow_redirects=False, **options)

    async def fetch(self, *arguments, **options):
        response = await self.request(*arguments, **options)
        await response.read()
        return response

    def socket(self, target="/", headers=(), *, user="ada", **options):
        return self.client.ws_connect(self._url(target), headers=self._headers(headers, NOTEBOOK, user), **options)

    def link(self, user="ada", service=NOTEBOOK):
        return URL(self.addresses.link_for(service, user, self.board.time)).raw_path_qs

    async def sign_in(self, user="ada", service=NOTEBOOK):
        """The headers that a browser would send from then on."""
        response = await self.fetch(self.link(user, service), service=service, user=None)
        return {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}

    async def send_raw(self, request_line, *lines):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self._stack.callback(writer.close)
        head = [request_line, f"Host: {self.host()}", "Authorization: Bearer dibs_ada", *lines, "", ""]
        writer.write("\r\n".join(head).encode(errors="surrogateescape"))
        return reader, writer

    def _listen_as(self, replica, family):
        address = f"{self._folder}/{replica.job}-{replica.attempt}" if family == socket.AF_UNIX else ("127.0.0.1", 0)
        listener = socket.create_server(address, family=family)
        self.board.sockets[replica] = family, listener.getsockname()
        return listener

    def _url(self, target):
        return URL.build(scheme="http", host="127.0.0.1", port=self.port, path=target, encoded=True)

    def _headers(self, headers, service, user):
        sent = CIMultiDict(headers)
        sent.setdefault("Host", self.host(service))
        if user:
            sent.add("Authorization", f"Bearer dibs_{user}")
        return sent

    async def _greet(self, request):
        await request.read()
        return web.Response(text="hello")


@asynccontextmanager
async def running(base_url=None):
    async with AsyncExitStack() as stack:
        rig = Rig(stack, base_url)
        await rig.add_replica(FIRST)
        rig.open_proxy()
        try:
            yield rig
        finally:
            await rig.proxy.close()


def with_rig(test=None, *, base_url=None):
    """Runs a coroutine as a test, passing a Rig first."""
    if test is None:
        return functools.partial(with_rig, base_url=base_url)

    @functools.wraps(test)
    def run(**fixtures):
        async def main():
            async with asyncio.timeout(PATIENCE), running(base_url) as rig:
                await test(rig, **fixtures)

        uvloop.run(main())

    run.__signature__ = inspect.Signature(list(inspect.signature(test).parameters.values())[1:])
    return run


async def echo(request, **options):
    """A WebSocket app. How its socket was closed arrives in request[CLOSED]."""
    closed = request[CLOSED] = asyncio.get_running_loop().create_future()
    peer = web.WebSocketResponse(max_msg_size=0, **options)
    await peer.prepare(request)
    ending = None
    try:
        while (message := await peer.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            await (peer.send_str if message.type is aiohttp.WSMsgType.TEXT else peer.send_bytes)(message.data)
        ending = message.data, message.extra
    finally:
        closed.set_result(ending)
    return peer


async def endless(request):
    """A stream that says one thing and then stays open. request[ENDED] is set when its connection goes."""
    ended = request[ENDED] = asyncio.Event()
    response = web.StreamResponse()
    await response.prepare(request)
    await response.write(b"first\n")
    try:
        await asyncio.Future()
    finally:
        ended.set()
