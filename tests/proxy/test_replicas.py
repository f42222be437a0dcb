import asyncio
import socket

import pytest
from aiohttp import web

from dibs.core.jobs.ids import AttemptId, JobId
from dibs.server.proxy.affinity import Affinity
from dibs.server.proxy.switchboard import Destination
from tests.proxy.harness import FIRST, with_rig

SECOND, RETRIED = AttemptId(JobId(101, 3), 1), AttemptId(JobId(100), 2)


@with_rig
async def test_a_visitor_sticks_to_a_replica_for_as_long_as_it_is_there(rig):
    await rig.add_replica(SECOND, socket.AF_INET)
    for ready, leaving in [([FIRST], []), ([SECOND, FIRST], []), ([SECOND], [FIRST]), ([], [FIRST]), ([SECOND], [])]:
        rig.board.set(ready=ready, leaving=leaving)
        await rig.fetch()
    rig.board.set(ready=[FIRST, SECOND])
    await rig.fetch()

    assert rig.reached == [FIRST, FIRST, FIRST, FIRST, SECOND, SECOND]


@with_rig
async def test_a_leaving_replica_takes_no_new_visitors(rig):
    await rig.fetch(user="ada")
    rig.board.set(ready=[], leaving=[FIRST])
    assert [(await rig.fetch(user=user)).status for user in ("ada", "bo")] == [200, 503]


def test_visitors_are_spread_and_a_restart_sends_them_to_the_same_places():
    pool = Destination("ada/pool", [AttemptId(JobId(job), 1) for job in range(4)], [], "running")
    before, after = ([each.replica_for(1, f"user{n}", pool) for n in range(50)] for each in (Affinity(), Affinity()))
    assert before == after
    assert set(before) == set(pool.ready)


@with_rig
async def test_connections_are_reused_but_never_by_another_attempt(rig):
    await rig.add_replica(RETRIED)
    for replica in (FIRST, FIRST, RETRIED, RETRIED, FIRST):
        rig.board.set(ready=[replica])
        await rig.fetch()
        assert (rig.reached[-1], rig.seen[-1].headers["Dibs-Secret"]) == (replica, rig.board.secret_of(replica))
    assert rig.board.connections == {FIRST: 1, RETRIED: 1}


@pytest.mark.parametrize("is_stopped", [False, True])
@with_rig
async def test_with_no_replica_the_status_is_shown_and_refreshed_unless_stopped(rig, is_stopped):
    rig.board.set(ready=[], status="Waiting for a GPU.", is_stopped=is_stopped)

    response = await rig.fetch()

    assert (response.status, await response.text()) == (503, "ada/notebook: Waiting for a GPU.\n")
    assert ("Refresh" in response.headers) != is_stopped
    assert not rig.board.traffic


@with_rig
async def test_markup_in_a_status_is_only_text(rig):
    rig.board.set(ready=[], status="<script>alert(1)</script>")
    response = await rig.fetch()
    assert (response.status, response.content_type) == (503, "text/plain")
    assert response.headers["X-Content-Type-Options"] == "nosniff"


@with_rig
async def test_a_replica_that_is_not_listening_is_a_bad_gateway(rig):
    rig.board.sockets.clear()
    response = await rig.fetch()
    assert response.status == 502
    assert "ada/notebook is not answering" in await response.text()


@pytest.mark.parametrize(("status", "verdict"), [(200, None), (302, None), (400, "GET /healthz answered 400")])
@with_rig
async def test_a_health_check_goes_by_status_and_is_not_traffic(rig, status, verdict):
    async def app(request):
        return web.Response(status=status, headers={"Location": "/login"})

    rig.app = app
    assert await rig.proxy.check(FIRST, "/healthz", 20) == verdict
    [seen] = rig.seen
    assert (seen.path, seen.headers["Authorization"]) == ("/healthz", "token secret-100-1")
    assert not rig.board.traffic


@with_rig
async def test_a_health_checks_path_is_quoted(rig):
    await rig.proxy.check(FIRST, "/are you well?deep=1", 20)
    assert rig.seen[0].raw_path == "/are%20you%20well?deep=1"


@with_rig
async def test_a_health_check_says_how_it_failed(rig):
    rig.app = lambda request: asyncio.Future()
    assert await rig.proxy.check(FIRST, "/", 0.05) == "GET / had no answer in 0.05s"
    assert await rig.proxy.check(SECOND, "/", 20) == "GET / found nothing listening"
    await rig.answer_with(b"SSH-2.0-OpenSSH\r\n\r\n")
    assert await rig.proxy.check(FIRST, "/", 20) == "GET / had no valid HTTP answer"
