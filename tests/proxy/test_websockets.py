import functools
import random

import pytest
from aiohttp import WSCloseCode, WSMsgType, web

from tests.proxy.harness import CLOSED, FIRST, echo, with_rig

HANDSHAKE = {
    "Connection": "keep-alive, Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@with_rig
async def test_messages_keep_their_kind_and_size(rig):
    rig.app = echo
    large = random.Random(0).randbytes(20 * 2**20)
    async with rig.socket(max_msg_size=0, compress=15) as socket:
        for text in ("", "naïve ☃"):
            await socket.send_str(text)
            assert await socket.receive_str() == text
        for data in (b"", b"\xff\x00", large):
            await socket.send_bytes(data)
            assert await socket.receive_bytes() == data


@with_rig
async def test_a_message_beyond_the_limit_closes_both_sides_saying_so(rig, monkeypatch):
    monkeypatch.setattr("dibs.server.proxy.upstream.LARGEST_MESSAGE", 100)
    rig.app = echo
    async with rig.socket() as socket:
        await socket.send_bytes(bytes(200))
        assert (await socket.receive()).data == WSCloseCode.MESSAGE_TOO_BIG


@pytest.mark.parametrize(("spoken", "chosen"), [(["second"], "second"), ([], None)])
@with_rig
async def test_the_service_picks_the_subprotocol(rig, spoken, chosen):
    rig.app = functools.partial(echo, protocols=spoken)
    async with rig.socket(protocols=["first", "second"]) as socket:
        assert socket.protocol == chosen


@with_rig
async def test_a_handshakes_headers_are_filtered_like_any_others(rig):
    async def app(request):
        socket = web.WebSocketResponse()
        socket.headers.extend([("Set-Cookie", "a=1"), ("Set-Cookie", "dibs-visitor=x"), ("Set-Cookie", "b=2")])
        await socket.prepare(request)
        await socket.receive()
        return socket

    rig.app = app
    cookie = (await rig.sign_in())["Cookie"]
    sent = HANDSHAKE | {"Cookie": f"{cookie}; mine=1", "Dibs-User": "root"}
    async with rig.request("/a%2Fb?c=%20", sent, user=None) as response:
        assert (response.status, response.headers.getall("Set-Cookie")) == (101, ["a=1", "b=2"])

    seen = rig.seen[0]
    assert (seen.raw_path, seen.headers["Cookie"], seen.headers["Dibs-User"]) == ("/a%2Fb?c=%20", "mine=1", "ada")


@pytest.mark.parametrize("status", [403, 302])
@with_rig
async def test_a_declined_handshake_reaches_the_visitor_as_it_is(rig, status):
    async def app(request):
        return web.Response(status=status, text="no kernel", headers={"Location": "/elsewhere"})

    rig.app = app
    response = await rig.fetch("/", HANDSHAKE)
    assert (response.status, await response.text(), len(rig.seen)) == (status, "no kernel", 1)


@with_rig
async def test_a_malformed_handshake_stops_at_the_proxy(rig):
    assert (await rig.fetch("/", HANDSHAKE | {"Sec-WebSocket-Key": "short"})).status == 400
    assert not rig.seen


@with_rig
async def test_the_visitors_close_code_reaches_the_service(rig):
    rig.app = echo
    async with rig.socket() as socket:
        await socket.close(code=4001, message=b"done")
        assert socket.close_code == 4001
    assert await rig.seen[0][CLOSED] == (4001, "done")


@with_rig
async def test_the_services_last_words_and_close_code_reach_the_visitor(rig):
    async def app(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        for number in range(100):
            await socket.send_str(str(number))
        await socket.close(code=4002, message=b"bye")
        return socket

    rig.app = app
    async with rig.socket() as socket:
        assert [await socket.receive_str() for _ in range(100)] == [str(number) for number in range(100)]
        assert tuple(await socket.receive()) == (WSMsgType.CLOSE, 4002, "bye")


@with_rig
async def test_a_service_that_dies_is_not_a_normal_closure(rig):
    rig.app = echo
    async with rig.socket() as socket:
        rig.seen[0].transport.abort()
        assert (await socket.receive()).data == WSCloseCode.INTERNAL_ERROR


@with_rig
async def test_a_visitor_that_vanishes_frees_the_services_socket(rig):
    rig.app = echo
    reader, writer = await rig.send_raw("GET / HTTP/1.1", *(f"{name}: {value}" for name, value in HANDSHAKE.items()))
    await reader.readuntil(b"\r\n\r\n")
    writer.transport.abort()
    assert await rig.seen[0][CLOSED] in [(WSCloseCode.GOING_AWAY, ""), None]


@with_rig
async def test_messages_are_traffic_and_pings_are_not(rig):
    rig.app = echo
    async with rig.socket(autoping=False) as socket:
        await socket.ping(b"there?")
        assert (await socket.receive())[:2] == (WSMsgType.PONG, b"there?")
        assert rig.board.traffic[FIRST] == 1

        await socket.send_str("work")
        await socket.receive()
        assert rig.board.traffic[FIRST] == 3
