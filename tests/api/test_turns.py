"""Shares of the server's time. What a flood really costs the others is in benchmarks/limits.py."""

import asyncio
import select
import socket
import time
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from dibs import Client
from dibs.client import connection
from dibs.core.reasons import Refusal
from dibs.server.request_limits import shares, turns
from dibs.server.request_limits.shares import Shares
from dibs.server.request_limits.sizes import LARGEST_BODY
from tests.site import PATIENCE, until


def parts_of_the_thread(callers, seconds=30):
    """Each caller is a request's cost, and the pause before their next. All go as soon as they may."""
    divided, now = Shares(), 0
    due, used = dict.fromkeys(callers, 0), dict.fromkeys(callers, 0)
    while now < seconds:
        name = min(callers, key=lambda each: max(due[each], now + divided.delay(each, now)))
        cost, pause = callers[name]
        now = max(due[name], now + divided.delay(name, now)) + cost
        divided.charge(name, cost, now)
        due[name], used[name] = now + pause, used[name] + cost
    return [each / now for each in used.values()]


FLOOD, COSTLY_FLOOD, SCRIPT, PERSON = (0.005, 0), (0.2, 0), (0.005, 0.003), (0.005, 0.495)
DIVISIONS = {
    "a flood leaves room for a newcomer": ([FLOOD], [0.9]),
    "a script beside a person is not held back": ([SCRIPT, PERSON], [0.62, 0.01]),
    "a flood gets what a person leaves": ([FLOOD, PERSON], [0.69, 0.01]),
    "two floods get equal time, whatever their requests cost": ([FLOOD, COSTLY_FLOOD], [0.35, 0.35]),
}


@pytest.mark.parametrize(("callers", "parts"), DIVISIONS.values(), ids=DIVISIONS)
def test_the_thread_is_divided_fairly(callers, parts):
    assert parts_of_the_thread(dict(enumerate(callers))) == pytest.approx(parts, abs=0.03)


def test_no_debt_outlasts_a_client_s_patience():
    (divided := Shares()).charge("ada", 1000, now=0)
    assert 0 < divided.delay("ada", 0) < connection.TIMEOUT_AMONG_SEVERAL


def outcomes_in_debt(line, seconds, requests):
    async def answer(*_):
        pass

    async def send_all():
        line.charge(seconds)
        sent = (line.serve(answer, {}, None, None) for _ in range(requests))
        outcomes = await asyncio.wait_for(asyncio.gather(*sent, return_exceptions=True), PATIENCE)
        return [each.reason.code if isinstance(each, Refusal) else each or "served" for each in outcomes]

    return asyncio.run(send_all())


def test_of_a_caller_in_debt_the_first_request_waits_and_those_behind_are_refused(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE", 0.001)
    monkeypatch.setattr(shares, "BURST", 0)
    assert outcomes_in_debt(turns.Lines().of_user("ada"), 4, 3) == ["served", *["too_many_requests"] * 2]


@pytest.mark.parametrize(("at_once", "is_slowed"), [(1, False), (20, True)])
def test_brief_requests_earn_a_wait_only_if_they_come_together(at_once, is_slowed):
    line = turns.Lines().of_user("ada")

    async def answer(*_):
        line.charge(turns.BRIEF / 2)

    async def send_all():
        for _ in range(20 // at_once):
            await asyncio.gather(*(line.serve(answer, {}, None, None) for _ in range(at_once)))
            await asyncio.sleep(0)

    line._shares = Mock(**{"delay.return_value": 0})
    asyncio.run(send_all())
    brief = [each for each in line._shares.charge.call_args_list if each.args[1] == turns.BRIEF / 2]
    assert [each.kwargs["is_free"] for each in brief].count(False) == (19 if is_slowed else 0)


def test_replicas_are_served_however_deep_in_debt_and_however_many():
    many = turns.MOST_OPEN + 1
    assert outcomes_in_debt(turns.Lines().of_replicas("ada"), 10**6, many) == ["served"] * many


def test_long_polls_leave_room_to_look_and_to_cancel():
    line, ended = turns.Lines().of_user("ada"), asyncio.Event()

    async def answer(scope, *_):
        if scope["query_string"] == b"wait=30.000":
            await ended.wait()

    def send(query):
        return line.serve(answer, {"query_string": query}, None, None)

    async def send_all():
        line._shares = Mock(**{"delay.return_value": 0})
        polls = asyncio.gather(*(send(b"wait=30.000") for _ in range(turns.MOST_OPEN)), return_exceptions=True)
        await asyncio.sleep(0)
        await send(b""), await send(b"offset=10&wait=0")
        ended.set()
        return await polls

    assert asyncio.run(send_all()).count(None) == turns.MOST_POLLS


def test_past_their_limit_a_user_is_told_to_wait_and_nobody_else_is(inert, monkeypatch):
    flooder, other = inert.token_of("flooder"), inert.token_of("other")
    (replica,) = inert.client_of("flooder").start_service("pool", ["true"], cpu=0.1)["replicas"]
    head = f"POST /api/v1/jobs HTTP/1.1\r\nAuthorization: Bearer {flooder}\r\nContent-Length: {LARGEST_BODY}\r\n\r\n"
    job, pauses = {"command": ["true"], "cpu": 0.1, "environment": {"PAD": "x" * 100}}, []
    links = set()

    def refusal_beside_a_flood():
        # An earlier try may have overtaken the end of a large body, which was then refused in its place.
        links.difference_update(select.select(links, [], [], 0)[0])
        while len(links) < turns.MOST_HELD // LARGEST_BODY:
            links.add(link := unfinished.enter_context(socket.create_connection(("127.0.0.1", inert.port), PATIENCE)))
            link.sendall(head.encode().ljust(len(head) + LARGEST_BODY - 1))
        return (answer := inert.send(flooder, "POST", "/jobs/dry-run", job)).status != 200 and answer

    with ExitStack() as unfinished:
        refused = until(refusal_beside_a_flood)
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert inert.send(other, "POST", "/jobs/dry-run", job).status == 200
        assert inert.send(inert.replica_token(replica["id"]), "PUT", "/replica/leases/task").status == 200

        def end_the_flood(seconds):
            pauses.append(seconds)
            unfinished.close()

        monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=time.monotonic, sleep=end_the_flood))
        with Client(inert.url, token=flooder) as client:
            client.submit(**job, name="patient")
            assert [each["name"] for each in client.jobs(user="flooder")].count("patient") == 1
            client.stop_service("pool", force=True)
    assert set(pauses) == {1}
