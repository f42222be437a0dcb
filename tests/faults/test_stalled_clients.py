"""A client that stops reading holds up nobody, and the server holds only so much for it."""

import asyncio
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse

import pytest
import uvloop
from starlette.responses import Response, StreamingResponse

from dibs.core.text.units import MIB
from dibs.home import connect_to
from dibs.server.jobs.reading import LOG_CHUNK
from dibs.server.process import connections
from dibs.server.process.listeners import HttpServer, unix_listener
from tests.faults.stalling import FLOOD, change_the_last_byte, overtake, unread_page
from tests.site import PATIENCE, gated, until


def request_for(target):
    return f"GET {target} HTTP/1.1\r\nHost: dibs\r\n\r\n".encode()


def ask(path, target):
    connection = connect_to(path)
    connection.settimeout(PATIENCE)
    connection.sendall(request_for(target))
    return connection


def answer_on(connection):
    (answer := HTTPResponse(connection)).begin()
    return answer.read()


def is_dropped(connection):
    (poll := select.poll()).register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


@pytest.mark.slow
def test_others_are_served_and_stalled_readers_miss_nothing(site):
    job = site.submit(gated("job", then=f"yes | head -c {FLOOD}"))
    follower = site.spawn("logs", "-f", job)
    with unread_page(site, f"/jobs/{job}", accept="text/event-stream") as events:
        site.release("job")
        assert site.client.wait(job)["state"] == "succeeded"
        with unread_page(site, f"/jobs/{job}/log") as download:
            assert site.output(site.submit(["echo", "served"])) == "served\n"
            overtake(site, job)
            change_the_last_byte(site, job)

            for log in download.read(), follower.communicate()[0].encode():
                assert (len(log), log[-2:]) == (FLOOD, b"y!")
        assert any(b"succeeded" in line.lower() for line in events)


def test_past_a_limit_on_unread_answers_the_longest_stalled_are_dropped(site):
    job = site.submit(["head", "-c", str(LOG_CHUNK), "/dev/zero"])
    site.client.wait(job)
    with ExitStack() as opened:
        stalled = []
        while not (stalled and is_dropped(stalled[0])):
            assert len(stalled) * LOG_CHUNK < 2 * connections.MOST_UNREAD
            stalled.append(opened.enter_context(ask(site.home / "socket", f"/api/v1/jobs/{job}/log")))
            assert stalled[-1].recv(1, socket.MSG_PEEK)

        assert len(stalled) * LOG_CHUNK > connections.MOST_UNREAD
        assert answer_on(stalled[len(stalled) // 2]) == answer_on(stalled[-1]) == bytes(LOG_CHUNK)


@contextmanager
def serving(path, sent):
    """Dibs's HTTP server in this process, where its patience can be cut short.

    Gives a client that has sent this before the server started, and so cannot have been dropped before it could.
    """

    async def endless():
        while True:
            yield bytes(MIB)
            await asyncio.sleep(0)

    async def app(scope, receive, send):
        if scope["path"] == "/late":
            await asyncio.sleep(4 * connections.LOOK_EVERY)
        answer = StreamingResponse(endless()) if scope["path"].endswith("/endless") else Response(bytes(FLOOD))
        await answer(scope, receive, send)

    async def until_told():
        await asyncio.to_thread(theirs.recv, 1)

    ours, theirs = socket.socketpair()
    with unix_listener(path) as listener, theirs, ThreadPoolExecutor() as threads, ours:
        listener.listen()
        client = connect_to(path)
        client.settimeout(PATIENCE)
        client.sendall(sent)
        running = threads.submit(uvloop.run, HttpServer(app, until_told).serve([listener]))
        yield client
    running.result()


@pytest.mark.parametrize(
    "sent",
    [b"GET /large HTTP/1.1\r\n\r\n", b"GET /endless HTTP/1.1\r\n\r\n", b"GET /lar", b""],
    ids=["in a large answer", "in a stream", "in its request", "before its request"],
)
def test_a_client_that_has_stalled_is_dropped_in_the_end(tmp_path, monkeypatch, sent):
    monkeypatch.setattr(connections, "LOOK_EVERY", 0.05)
    with serving(tmp_path / "socket", sent) as client, client:
        until(lambda: is_dropped(client), "it to be dropped")


def test_a_client_that_waits_for_the_server_is_not_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "LOOK_EVERY", 0.25)
    with serving(tmp_path / "socket", request_for("/late")) as client, client:
        assert client.recv(12) == b"HTTP/1.1 200"


def test_a_worker_that_is_too_busy_to_read_keeps_its_lease(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "LOOK_EVERY", 0.1)
    monkeypatch.setattr(connections, "LAST_CHANCE", 0)
    with serving(path := tmp_path / "socket", request_for("/api/v1/replica/leases/endless")) as worker, worker:
        for _ in range(2):
            with ask(path, "/endless") as other:
                until(lambda: is_dropped(other), "another to be dropped")
        assert not is_dropped(worker)


def test_a_stalled_client_is_dropped_when_the_server_stops(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(connections, "LAST_CHANCE", 0)
    with serving(tmp_path / "socket", request_for("/endless")) as client:
        assert client.recv(1)
    with client:
        assert (is_dropped(client), caplog.messages) == (True, [])
