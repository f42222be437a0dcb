"""Requests at and past each limit on their size. The server has 1Gi of address space."""

import json
import socket
from contextlib import suppress
from http.client import HTTPResponse

import pytest

from dibs.core.jobs.model import MOST_TASKS
from dibs.server.request_limits.sizes import DEEPEST_JSON, LARGEST_BODY, LONGEST_FILE, MOST_JSON_VALUES
from tests.site import PATIENCE

POST = "POST /api/v1/jobs/dry-run HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
CHUNKED = POST + "Transfer-Encoding: chunked\r\n\r\n"
MIB = b"x" * 2**20
CHUNK = b"%x\r\n%s\r\n" % (len(MIB), MIB)

# Each goes on for 2Gi, unless it is stopped.
ENDLESS = {
    "a body that says how long it is": (POST + f"Content-Length: {2**31}\r\n\r\n", MIB, 413, "at most 8Mi"),
    "a body in chunks": (CHUNKED, CHUNK, 413, "at most 8Mi"),
    "a stranger's body": (POST.replace("{token}", "") + f"Content-Length: {2**31}\r\n\r\n", MIB, 413, "at most 8Mi"),
    "a URL": ("GET /api/v1/jobs?search=", MIB, 414, "shorter than 64Ki"),
    "one header": (POST + "Long: ", MIB, 431, "at most 64Ki"),
    "many headers": (POST, b"a: b\r\n" * (len(MIB) // 6), 431, "at most 64Ki"),
    "a trailer": (CHUNKED + "0\r\nLong: ", MIB, 431, "at most 64Ki"),
    "what is not HTTP": ("\x16\x03\x01", MIB, 400, "not an HTTP request"),
}


@pytest.mark.parametrize(("start", "piece", "status", "message"), ENDLESS.values(), ids=ENDLESS)
def test_an_endless_request_is_refused_and_cut_off(inert, start, piece, status, message):
    with socket.create_connection(("127.0.0.1", inert.port), PATIENCE) as connection:
        connection.sendall(start.format(token=inert.token_of("ada")).encode() + piece * 9)
        with HTTPResponse(connection) as answer:
            answer.begin()
            assert answer.status == status
            assert message in json.loads(answer.read())["error"]["message"]
        sent = 0
        with suppress(ConnectionError):
            while sent < 2**31:
                sent += connection.send(piece)
    assert sent < 10 * LARGEST_BODY


def nested(depth):
    return b'{"name":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def job(**keys):
    return json.dumps({"command": ["true"], **keys}).encode()


def padded_to(size):
    return job().ljust(size)


BODIES = {
    "the largest body": (padded_to(LARGEST_BODY), 200, ""),
    "a byte more": (padded_to(LARGEST_BODY + 1), 413, "at most 8Mi"),
    "the deepest nesting": (nested(DEEPEST_JSON), 422, "not a list"),
    "a level more": (nested(DEEPEST_JSON + 1), 422, "nested at most 32 deep"),
    "nesting past any stack": (b"[" * 90_000, 422, "nested at most 32 deep"),
    "nesting in UTF-16": (("[" * 90_000).encode("utf-16"), 422, "UTF-8"),
    "brackets and quotes in a text": (job(environment={"A": '\\"[{,' * MOST_JSON_VALUES}), 200, ""),
    "millions of values": (b"[" + b"{}," * (LARGEST_BODY // 4) + b"0]", 413, "at most 100000 values"),
    "a number of a million digits": (b'{"cpu":' + b"9" * 10**6 + b"}", 400, ""),
    "the largest array": (job(array=f"1-{MOST_TASKS}"), 200, ""),
    "a task more": (job(array=f"0-{MOST_TASKS}"), 422, "at most 20000 tasks"),
    "an array of a billion": (job(array="0-999999999"), 422, "at most 20000 tasks"),
    "too many dependencies": (job(after=list(range(1, 1002))), 422, "At most 1000 jobs"),
}


@pytest.mark.parametrize(("body", "status", "message"), BODIES.values(), ids=BODIES)
def test_a_body_is_taken_up_to_each_limit(inert, body, status, message):
    answer = inert.send(inert.token_of("ada"), "POST", "/jobs/dry-run", body)
    assert answer.status == status, answer.body[:500]
    assert message in answer.body.decode()
    assert len(answer.body) < 10_000


def test_a_file_that_anyone_may_send_has_a_limit_of_its_own(inert):
    answer = inert.send(inert.token_of("ada"), "PUT", "/projects", {"text": "#" * (LONGEST_FILE + 1)})
    assert (answer.status, b"may have 1,048,576" in answer.body) == (422, True)


def test_an_unknown_parameter_is_refused_and_nothing_is_done(inert):
    token, before = inert.token_of("ada"), inert.client.jobs(all=True)
    misspelt = inert.send(token, "GET", "/jobs?stat=failed")
    assert (misspelt.status, b"no parameter 'stat'. Did you mean 'state'?" in misspelt.body) == (422, True)
    assert inert.send(token, "POST", "/jobs?dry_run=true", job()).status == 422
    assert len(inert.client.jobs(all=True)) == len(before)


def test_the_limits_of_somebody_who_does_not_exist_are_refused(inert):
    token = inert.token_of(None)
    inert.token_of("has-only-a-token")
    statuses = [inert.send(token, "GET", f"/limits?user={user}").status for user in ("has-only-a-token", "has-not")]
    assert statuses == [200, 422]
