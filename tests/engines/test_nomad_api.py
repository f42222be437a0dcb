"""Nomad's answers, and those of a proxy in front of it."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from dibs.backends.nomad.api import Api, NomadError
from dibs.backends.nomad.cluster import Cluster
from dibs.backends.nomad.names import Names
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal
from tests.engines.replay import serving, until

TOKEN = "aa534e09-0000-0000-0000-a7f77063d429"
INDEXED = {"X-Nomad-Index": "0"}


@asynccontextmanager
async def nomad(answer, **environment):
    async with serving(answer) as url:
        api = Api(url, {"NOMAD_TOKEN": TOKEN, **environment}, lambda: True)
        api.open()
        try:
            yield api
        finally:
            await api.close()


def got(path, **response):
    async def get():
        async with nomad(lambda _: web.Response(**response)) as api:
            return await api.get(path)

    return asyncio.run(get())


@pytest.mark.parametrize(
    ("path", "text", "headers"),
    [
        ("allocation/a", "alloc not found", INDEXED),
        ("client/fs/ls/a", 'Unknown allocation "a"', {}),
        ("client/fs/ls/a", "open /alloc/logs: no such file or directory", {}),
    ],
)
def test_a_thing_is_gone_when_nomad_says_so(path, text, headers):
    assert got(path, status=404, text=text, headers=headers) is None


FAILURES = {
    "a proxy has no route": ("allocation/a", 404, "404 page not found", "answered 404: 404 page not found"),
    "a node is out of reach": ("client/fs/ls/a", 404, "No path to node", "answered 404: No path to node"),
    "no leader": ("nodes", 500, "No cluster leader", "answered 500: No cluster leader"),
    "a proxy's own limit": ("nodes", 429, "Slow down", "answered 429: Slow down"),
    "a proxy quotes the token": ("nodes", 403, f"Bad token {TOKEN}", r"Bad token \$NOMAD_TOKEN\. Set"),
}


@pytest.mark.parametrize(("path", "status", "text", "message"), FAILURES.values(), ids=FAILURES)
def test_any_other_failure_is_passed_on_in_its_own_words(path, status, text, message):
    with pytest.raises(NomadError, match=message):
        got(path, status=status, text=text)


def test_all_that_the_acl_command_printed_is_not_taken_for_a_token():
    with pytest.raises(Refusal, match="Secret ID alone"):
        Api("http://127.0.0.1:1", {"NOMAD_TOKEN": f"Accessor ID = x\nSecret ID = {TOKEN}"}, lambda: True)


def test_a_watch_follows_an_index_that_goes_back_and_never_blocks_on_zero():
    answers, asked, scopes = [(900, "1-1"), (20, "2-1"), (0, "3-1"), (0, "3-1")], [], set()

    def answer(request):
        scopes.add((request.query["namespace"], request.query["region"]))
        if request.path == "/v1/vars" and answers:
            asked.append(request.query.get("index"))
            index, attempt = answers.pop(0)
            return web.json_response([{"Path": f"dibs/0123abcd/{attempt}"}], headers={"X-Nomad-Index": str(index)})
        if request.path.endswith("configuration"):
            return web.json_response({"SchedulerConfig": {"MemoryOversubscriptionEnabled": False}})
        return web.json_response([], headers=INDEXED)

    async def verdicts():
        seen = set()
        async with nomad(answer, NOMAD_NAMESPACE="lab", NOMAD_REGION="west") as api:
            cluster = Cluster(api, Names("0123abcd"), Policy(), lambda _: None, lambda: seen.update(cluster.verdicts))
            await cluster.open()
            await until(lambda: not answers)
            await cluster.close()
        return seen

    assert asyncio.run(verdicts()) == {AttemptId(JobId(number), 1) for number in (1, 2, 3)}
    assert asked == [None, "900", "20", "1"]
    assert scopes == {("lab", "west"), ("*", "west")}
