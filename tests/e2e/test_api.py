"""The REST API over TCP, and the Python client."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from dibs import Client, DibsError
from dibs.client.unpublished import job_texts
from tests.site import gated


def token_of(site):
    return site.client.create_token()["token"]


def call(site, method, path, body=None, *, token=None, **headers):
    bearer = {"Authorization": f"Bearer {token_of(site) if token is None else token}"} if token != "" else {}
    content = body if isinstance(body, bytes | None) else json.dumps(body)
    with closing(HTTPConnection(urlsplit(site.client.server()["url"]).netloc)) as connection:
        connection.request(method, path, content, {"Content-Type": "application/json", **bearer, **headers})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def test_every_route_needs_the_token_over_tcp(site):
    _, document = call(site, "GET", "/api/v1/openapi.json")
    routes = [(method.upper(), path) for path, methods in document["paths"].items() for method in methods]
    assert ("POST", "/api/v1/jobs") in routes
    for method, path in [*routes, ("GET", "/api/v1/openapi.json")]:
        for token in ("", "wrong", "é"):
            status, body = call(site, method, re.sub(r"{\w+}", "1", path), token=token)
            assert (status, body["error"]["code"]) == (401, "unauthenticated"), path


def test_the_command_line_reaches_a_server_by_url_and_token(site, tmp_path):
    elsewhere = {"DIBS_URL": site.client.server()["url"], "DIBS_HOME": str(tmp_path / "unused")}
    assert "Set DIBS_TOKEN" in site.refusal("ls", env=elsewhere)
    assert site.dibs("run", "--", "echo", "hi", env=elsewhere | {"DIBS_TOKEN": token_of(site)}).stdout == "hi\n"
    assert not (tmp_path / "unused").exists()


def test_a_job_needs_only_a_command_and_matches_the_openapi_document(site):
    status, job = call(site, "POST", "/api/v1/jobs", {"command": ["true"], "cpu": 0.1, "memory": 2**24})
    assert (status, job["resources"]) == (201, {"cpu": 0.1, "memory": 2**24, "gpu": 0})
    assert call(site, "GET", f"/api/v1/jobs/{job['id']}?wait=60")[1]["state"] == "succeeded"
    schemas = call(site, "GET", "/api/v1/openapi.json")[1]["components"]["schemas"]
    assert set(job) == set(schemas["SubmittedJobView"]["properties"])


BAD_BODIES = {
    "not JSON": (b"{", "must be a JSON object"),
    "not an object": ([], "must be a JSON object"),
    "an unknown key": ({"command": ["true"], "cpus": 1}, "Did you mean 'cpu'?"),
    "no command": ({}, "There is no command"),
    "a command as one string": ({"command": "echo hi"}, "command: This must be a list"),
    "a NUL in an argument": ({"command": ["echo", "a\0"]}, "cannot be passed to a process"),
    "a relative directory": ({"command": ["true"], "directory": "here"}, "not an absolute path"),
    "a truth for a number": ({"command": ["true"], "cpu": True}, "cpu: A single number"),
    "a variable that is not text": ({"command": ["true"], "environment": {"KEY": ["secret"]}}, "must be text"),
}


@pytest.mark.parametrize(("body", "message"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_is_explained(site, body, message):
    status, reply = call(site, "POST", "/api/v1/jobs", body)
    assert (status, reply["error"]["code"]) == (422, "invalid")
    assert message in reply["error"]["message"]
    assert "secret" not in json.dumps(reply)


@pytest.mark.parametrize(
    "header", [{"Content-Type": "text/plain"}, {"Idempotency-Key": "k" * 201}], ids=["type", "key"]
)
def test_a_good_body_with_a_bad_header_is_refused(site, header):
    status, reply = call(site, "POST", "/api/v1/jobs", {"command": ["true"]}, **header)
    assert (status, reply["error"]["code"]) == (422, "invalid")


def test_a_submission_is_answered_with_the_job_as_it_is_then_read_back(site):
    whole_node = site.client.nodes()[0]["capacity"]["cpu"]
    running = site.client.submit(gated("a"), cpu=whole_node, directory=site.work)
    queued = site.client.submit(["true"], cpu=whole_node)
    dependent = site.client.submit(["true"], after=running["id"])

    assert [job["state"] for job in (running, queued, dependent)] == ["running", "pending", "pending"]
    for job in running, queued, dependent:
        assert job == {**site.client.job(job["id"]), "notices": []}


def test_errors_of_every_kind_have_one_shape(site):
    replies = [
        call(site, "GET", "/api/v1/nothing"),
        call(site, "DELETE", "/api/v1/jobs"),
        call(site, "GET", "/api/v1/jobs/987654"),
        call(site, "GET", "/api/v1/jobs?limit=0"),
        call(site, "POST", f"/api/v1/jobs/{site.submit(gated('a'))}/retry"),
    ]
    assert [status for status, _ in replies] == [404, 405, 404, 422, 409]
    assert all(set(body["error"]) == {"code", "message", "details"} for _, body in replies)


def test_one_key_makes_one_job_however_many_send_it(site):
    def send(_):
        return site.submit(["true"], idempotency_key=f"key for {site.work}")

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(send, range(16)))) == 1
    with pytest.raises(DibsError, match="asked for something else") as refusal:
        site.submit(["false"], idempotency_key=f"key for {site.work}")
    assert refusal.value.code == "key_reused"


def test_a_refusal_carries_its_reason_as_data(site):
    with pytest.raises(DibsError) as refusal:
        site.submit(["true"], cpu=5)
    assert (refusal.value.code, refusal.value.details["largest"]["cpu"]) == ("too_large", 4)


def test_wait_returns_the_job_as_it_stands_when_time_is_up(site):
    assert site.client.wait(site.submit(gated("a")), timeout=0.05)["state"] == "running"


def test_a_client_can_be_told_not_to_start_a_server(fresh, monkeypatch):
    monkeypatch.setenv("DIBS_HOME", str(fresh.home))
    monkeypatch.delenv("DIBS_URL", raising=False)
    with pytest.raises(DibsError, match="No server is running"):
        Client(start_server=False).jobs()
    assert not fresh.home.exists()


def test_the_everyday_commands_import_nothing_heavy():
    script = "import sys, dibs.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "click" in loaded
    assert not loaded & {"rich", "pydantic", "sqlalchemy", "fastapi", "asyncio", "ruamel.yaml", "psutil"}


def test_a_list_has_a_line_for_each_job_and_only_the_fields_asked_for(site):
    words = ["true", '"},\n{"id":"0', "\udcff"]
    first, second = (site.client.wait(site.submit(words))["id"] for _ in range(2))

    assert [job["command"] for job in site.json("ls", "--all", "--limit", "2")] == [words, words]
    assert job_texts(site.client, 2, all=True, field=["state"]) == [
        f'{{"id":"{job}","state":"succeeded"}}' for job in (first, second)
    ]
    with pytest.raises(DibsError, match=r"A job has no field 'stat'\. Did you mean 'state'"):
        job_texts(site.client, None, field=["stat"])
