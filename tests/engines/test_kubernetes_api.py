"""Lists, watches and refusals, as Kubernetes' "API concepts" describes them."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from dibs.backends.kubernetes.connection import api, watching
from dibs.backends.kubernetes.connection.api import Api, Refused, Unavailable, error_in
from dibs.backends.kubernetes.connection.credentials import Credentials
from dibs.backends.kubernetes.names import PLACEHOLDER, labels_of, pod_name
from dibs.backends.kubernetes.nodes import Nodes
from dibs.backends.kubernetes.objects import Pod, requested_by
from dibs.backends.kubernetes.placeholders import Placeholders
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.view import View
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.policy.kubernetes import Kubernetes
from tests.engines.replay import serving, until, write_kubeconfig

SITE, TOKEN = "0123abcd", "the-servers-own-token"
FIRST, SECOND = AttemptId(JobId(1), 1), AttemptId(JobId(2), 1)


def status(code, message="", **more):
    return {"kind": "Status", "code": code, "message": message, **more}


def pod(attempt, version, phase="Running"):
    name = pod_name(SITE, attempt)
    metadata = {"name": name, "namespace": "work", "uid": name, "resourceVersion": str(version)}
    return {"metadata": metadata | {"labels": labels_of(SITE, attempt)}, "status": {"phase": phase}}


def page(version, *items, more=""):
    return web.json_response({"metadata": {"resourceVersion": str(version), "continue": more}, "items": items})


@asynccontextmanager
async def cluster_of(answer, folder):
    """With no nodes."""

    def route(request):
        if request.path != "/api/v1/nodes":
            return answer(request)
        return web.Response() if "watch" in request.query else page(1)

    async with serving(route) as url:
        client = Api(Credentials(write_kubeconfig(folder, url, user={"token": TOKEN})), lambda: True)
        pods = Pods(client, SITE, "work", lambda *_: None)
        try:
            yield View(client, Nodes(Kubernetes(), lambda _: None, lambda: None), pods), pods
        finally:
            await client.close()


ANSWERS = {
    "throttled": (429, "7", status(429), 7),
    "throttled, in a watch's event": (0, "", status(429, details={"retryAfterSeconds": 3}), 3),
    "throttled for a day": (429, "86400", "", 60),
    "throttled until a date": (429, "Wed, 21 Oct 2026 07:28:00 GMT", "", 1),
    "timed out": (504, "", status(504), 1),
    "a webhook is down": (500, "", status(500, "failed calling webhook"), 1),
    "a proxy has no route": (404, "", "default backend - 404", 1),
    "a proxy's sign-in page": (302, "", "", 1),
    "not found": (404, "", status(404, details={"name": "x"}), None),
    "too large for etcd": (500, "", status(500, "etcdserver: request is too large"), None),
    "too large for a proxy": (413, "", "<html>", None),
    "forbidden": (403, "", status(403), None),
}


@pytest.mark.parametrize(("code", "retry_after", "body", "delay"), ANSWERS.values(), ids=ANSWERS)
def test_only_what_may_pass_is_asked_again_and_no_sooner_than_told(code, retry_after, body, delay):
    error = error_in((body if isinstance(body, str) else json.dumps(body)).encode(), code, retry_after)
    assert (None if isinstance(error, Refused) else error.delay) == delay


@pytest.mark.parametrize("expires", [False, True])
def test_a_list_is_read_to_its_end_even_if_its_place_expires(tmp_path, expires):
    def answer(request):
        if "continue" in request.query:
            return web.json_response(status(410), status=410) if expires else page(9, pod(SECOND, 2))
        return (
            page(9, pod(FIRST, 1), more="next") if "limit" in request.query else page(9, pod(FIRST, 1), pod(SECOND, 2))
        )

    async def known():
        async with cluster_of(answer, tmp_path) as (view, pods):
            await view.look()
            return set(pods.known), view.trouble()

    assert asyncio.run(known()) == ({FIRST, SECOND}, None)


def test_a_watch_carries_on_from_its_last_bookmark(tmp_path):
    asked = []

    def answer(request):
        asked.append(request.query.get("resourceVersion"))
        bookmark = {"type": "BOOKMARK", "object": {"kind": "Pod", "metadata": {"resourceVersion": "50"}}}
        return web.Response(text=json.dumps(bookmark) + "\n") if "watch" in request.query else page(9)

    async def watch():
        async with cluster_of(answer, tmp_path) as (view, _):
            running = asyncio.create_task(view.run())
            await until(lambda: len(asked) >= 3)
            running.cancel()

    asyncio.run(watch())
    assert asked[:3] == [None, "9", "50"]


def test_a_cluster_that_is_restored_to_earlier_versions_is_believed(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "LIST_STANDS_FOR", 0)
    monkeypatch.setattr(api, "RETRY_DELAY", 0.01)
    lists = [page(900, pod(FIRST, 800), pod(SECOND, 900)), page(20, pod(FIRST, 20, "Failed"))]
    outage = [web.Response(status=503)]

    def answer(request):
        if "watch" not in request.query:
            return lists.pop(0)
        return outage.pop() if outage else web.Response()  # It waits for version 900, and says nothing.

    async def phases():
        async with cluster_of(answer, tmp_path) as (view, pods):
            await view.look()
            running = asyncio.create_task(view.run())
            await until(lambda: SECOND not in pods.known)
            running.cancel()
            return {attempt: each.status.phase for attempt, each in pods.known.items()}

    assert asyncio.run(phases()) == {FIRST: "Failed"}


def test_a_create_that_times_out_or_conflicts_is_repeated_until_its_pod_is_found(tmp_path):
    creates = [status(504), status(409, reason="Conflict"), status(409, reason="AlreadyExists")]

    def answer(request):
        said = creates.pop(0) if request.method == "POST" else pod(FIRST, 5)
        return web.json_response(said, status=said.get("code", 200))

    async def create():
        async with cluster_of(answer, tmp_path) as (_, pods):
            for _ in range(2):
                with pytest.raises(Unavailable):
                    await pods.create(FIRST, {})
            await pods.create(FIRST, {})
            return list(pods.known)

    assert asyncio.run(create()) == [FIRST]


def test_neither_our_token_nor_a_pod_that_cannot_be_read_is_repeated(tmp_path, caplog):
    theirs = {"metadata": {"name": "x", "namespace": "x", "uid": "x", "resourceVersion": "1"}}
    theirs["spec"] = {"nodeName": "a", "containers": {"env": "hunter2"}}

    def answer(request):
        if request.path.endswith("/pods"):
            return page(1, theirs)
        return web.json_response(status(403, f"bad {request.headers['Authorization']}"), status=403)

    async def said():
        async with cluster_of(answer, tmp_path) as (view, pods):
            with pytest.raises(Refused, match=r"^bad Bearer \[the token\]$"):
                await pods.look_up(FIRST)
            running = asyncio.create_task(view.run())
            await until(view.trouble)
            running.cancel()
            return view.trouble() + caplog.text

    assert "containers" in (text := asyncio.run(said()))
    assert "hunter2" not in text


def test_a_placeholder_that_another_server_has_replaced_is_no_trouble(tmp_path):
    placeholder, deleted = pod(FIRST, 1), []
    placeholder["metadata"]["labels"] = {PLACEHOLDER: "large"}

    def answer(request):
        if request.method == "GET":
            return page(1, placeholder)
        deleted.append(request.path)
        return web.json_response(status(409, "Precondition failed: UID", reason="Conflict"), status=409)

    async def want_none():
        async with cluster_of(answer, tmp_path) as (_, pods):
            await Placeholders(pods, None).arrange([], Kubernetes())

    asyncio.run(want_none())
    assert deleted == [f"/api/v1/namespaces/work/pods/{pod_name(SITE, FIRST)}"]


@pytest.mark.parametrize(("reason", "cpu"), [("Deferred", 64_000), ("Infeasible", 2000)])
def test_a_pod_that_asks_to_grow_holds_its_new_size_unless_that_can_never_be_given(reason, cpu):
    theirs = {
        "metadata": {"name": "theirs"},
        "spec": {"containers": [{"name": "a", "resources": {"requests": {"cpu": "64"}}}]},
        "status": {
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
            "containerStatuses": [{"name": "a", "resources": {"requests": {"cpu": "2"}}}],
        },
    }
    assert requested_by([Pod.model_validate(theirs)]).cpu == cpu
