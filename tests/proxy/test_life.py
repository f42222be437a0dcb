import asyncio
import subprocess
import sys

import aiohttp
import pytest
from aiohttp import web

from tests.proxy.harness import CLOSED, ENDED, FIRST, echo, endless, with_rig

UNVISITED = """
import asyncio, socket, sys, uvloop
from dibs.server.proxy.addresses import Addresses
from dibs.server.proxy.front import Proxy

async def main():
    addresses = Addresses("http://localhost", b"key")
    addresses.link_for(1, "ada", 0)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = Proxy(listener, addresses, None)
        proxy.open()
        await asyncio.sleep(0)
        await proxy.close()

uvloop.run(main())
print(sorted({"aiohttp", "multidict", "yarl"} & set(sys.modules)))
"""


def test_a_proxy_that_nobody_visits_never_loads_aiohttp():
    assert subprocess.check_output([sys.executable, "-c", UNVISITED], text=True) == "[]\n"


@with_rig
async def test_the_first_visitors_and_checks_may_all_come_at_once(rig):
    verdict, *responses = await asyncio.gather(rig.proxy.check(FIRST, "/", 20), *(rig.fetch() for _ in range(20)))
    assert (verdict, {response.status for response in responses}) == (None, {200})


@with_rig
async def test_closing_ends_open_websockets_and_streams(rig):
    rig.app = echo
    socket = await rig.socket()
    rig.app = endless
    stream = await rig.request()

    await rig.proxy.close()

    await socket.receive()
    assert socket.closed
    with pytest.raises(aiohttp.ClientPayloadError):
        await stream.read()
    await rig.seen[0][CLOSED]
    await rig.seen[1][ENDED].wait()
    assert await rig.proxy.check(FIRST, "/", 20) == "GET / was not sent, as the server is stopping"


@with_rig
async def test_closing_does_not_wait_for_a_visitor_who_has_stopped_reading(rig):
    async def flood(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(bytes(32 * 2**20))
        await asyncio.Future()

    rig.app = flood
    reader, _ = await rig.send_raw("GET / HTTP/1.1")
    await reader.readexactly(1000)

    await rig.proxy.close()

    assert len(await reader.read()) < 31 * 2**20
