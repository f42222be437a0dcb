import asyncio
import gzip
import hashlib
import random

import aiohttp
import pytest
from aiohttp import web

from tests.proxy.harness import ENDED, FIRST, endless, with_rig

TARGETS = ["/a/../b/./c", "//a//b/", "/a%2Fb%2f%7E%zz", "/a?", "/?a=%20+b&a=&&c=%2F/?", "/a;b=[1]|{2}", "/caf%C3%A9"]


async def mirror(request):
    response = web.StreamResponse()
    await response.prepare(request)
    async for chunk in request.content.iter_any():
        await response.write(chunk)
    return response


@with_rig
async def test_paths_and_queries_arrive_as_they_were_sent(rig):
    for target in TARGETS:
        await rig.fetch(target)
    assert [request.raw_path for request in rig.seen] == TARGETS


@pytest.mark.parametrize("line", ["GET http://s13.localhost/ HTTP/1.1", "OPTIONS * HTTP/1.1", "not HTTP at all"])
@with_rig
async def test_what_asks_for_no_path_is_refused(rig, line):
    reader, _ = await rig.send_raw(line)
    assert b" 400 " in await reader.readline()
    assert not rig.seen


@with_rig
async def test_compressed_bodies_stay_compressed(rig):
    packed = gzip.compress(b"data" * 1000)

    async def app(request):
        assert await request.read() == packed
        return web.Response(body=packed, headers={"Content-Encoding": "gzip"})

    rig.app = app
    async with rig.request("/", {"Content-Encoding": "gzip"}, method="PUT", data=packed) as response:
        assert (await response.read(), response.headers["Content-Encoding"]) == (packed, "gzip")


@with_rig
async def test_redirects_are_the_visitors_to_follow(rig):
    async def app(request):
        raise web.HTTPFound("/next")

    rig.app = app
    response = await rig.fetch()
    assert (response.status, response.headers["Location"], len(rig.seen)) == (302, "/next", 1)


@with_rig
async def test_each_chunk_goes_through_at_once_both_ways_and_is_traffic(rig):
    rig.app, lines = mirror, asyncio.Queue()

    async def body():
        while line := await lines.get():
            yield line

    lines.put_nowait(b"0\n")
    async with rig.request(method="POST", data=body()) as response:
        for number in range(3):
            assert await response.content.readline() == b"%d\n" % number
            assert rig.board.traffic[FIRST] == 1 + 2 * (number + 1)
            lines.put_nowait(b"%d\n" % (number + 1) if number < 2 else b"")
        assert await response.read() == b""


@with_rig
async def test_large_bodies_arrive_whole(rig):
    rig.app, block, sent = mirror, random.Random(0).randbytes(2**20), hashlib.sha256()

    async def body():
        for _ in range(40):
            sent.update(block)
            yield block

    async with rig.request("/", {"Content-Length": str(40 * 2**20)}, method="POST", data=body()) as response:
        assert hashlib.sha256(await response.read()).digest() == sent.digest()


@with_rig
async def test_an_upload_is_invited_only_once_it_is_admitted(rig):
    assert (await rig.fetch(method="PUT", data=b"x", expect100=True, user="cy")).status == 403
    assert (await rig.fetch(method="PUT", data=b"x", expect100=True)).status == 200
    assert "Expect" not in rig.seen[0].headers


@pytest.mark.parametrize(("method", "status", "length"), [("HEAD", 200, "5"), ("GET", 204, None), ("GET", 304, None)])
@with_rig
async def test_responses_without_bodies_leave_the_connection_usable(rig, method, status, length):
    async def app(request):
        return web.Response(status=status, text="hello" if length else None)

    rig.app = app
    for _ in range(2):
        response = await rig.fetch(method=method)
        assert (response.status, response.headers.get("Content-Length")) == (status, length)


@with_rig
async def test_an_http_1_0_visitor_is_told_where_a_stream_ends(rig):
    await rig.answer_with(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n")
    reader, _ = await rig.send_raw("GET / HTTP/1.0", "Connection: keep-alive")
    assert (await reader.read()).endswith(b"\r\n\r\nhi")


@pytest.mark.parametrize("rest", [b"Content-Length: 9\r\n\r\nhalf", b"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"])
@with_rig
async def test_half_a_body_is_not_passed_off_as_the_whole(rig, rest):
    await rig.answer_with(b"HTTP/1.1 200 OK\r\n" + rest)
    with pytest.raises(aiohttp.ClientPayloadError):
        await rig.fetch()


@with_rig
async def test_an_upload_that_is_cut_off_is_not_sent_again_without_its_body(rig):
    async def app(request):
        await request.read()
        request.transport.abort()
        return web.Response()

    rig.app = app
    assert (await rig.fetch(method="PUT", data=b"notebook", chunked=True)).status == 502
    assert len(rig.seen) == 1


NONSENSE = {
    "nothing": b"",
    "another protocol": b"SSH-2.0-OpenSSH\r\n\r\n",
    "an upgrade nobody asked for": b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
    "a control character in a header": b"HTTP/1.1 200 OK\r\nX-Odd: a\x01b\r\nContent-Length: 0\r\n\r\n",
}


@pytest.mark.parametrize("answer", NONSENSE.values(), ids=NONSENSE)
@with_rig
async def test_a_replica_that_talks_nonsense_is_a_bad_gateway(rig, answer):
    await rig.answer_with(answer)
    assert (await rig.fetch()).status == 502


@with_rig
async def test_a_stream_ends_when_its_visitor_leaves(rig):
    rig.app = endless
    async with rig.request() as response:
        await response.content.readline()
        assert not rig.seen[0][ENDED].is_set()
    assert await rig.seen[0][ENDED].wait()
