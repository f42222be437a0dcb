"""A real server calling real receivers."""

import asyncio
import re
import socket
from datetime import datetime
from pathlib import Path

import pytest
from standardwebhooks import WebhookVerificationError

from dibs.server.metrics.counts import Fate
from dibs.server.webhooks import calling
from dibs.server.webhooks.courier import AT_ONCE, PAUSES, TOO_OLD, fate_of
from tests.site import POLICY, gated, until
from tests.webhooks.receiver import Receiver, outcomes


def allow(site, *urls, every_job=()):
    site.client.apply_policy(f"{POLICY}\nwebhooks: {{allowed: {list(urls)}, every_job: {list(every_job)}}}")


def secret_for(site, url, **options):
    return site.client.webhook_secret(url, **options)["secret"]


def codes(reasons):
    return [reason["code"].removeprefix("webhook_") for reason in reasons]


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def url(site, receiver):
    allow(site, f"{receiver.url}/hooks")
    return f"{receiver.url}/hooks/mine"


def test_an_ended_job_is_sent_signed_and_without_its_environment(site, receiver, url):
    flags, command = ("--name", "café", "--webhook", f"{url}?key=a%2Fb"), ("sh", "-c", "exit 3", "\udcff")
    job = site.dibs("submit", *flags, "--", *command, env={"KEY": "hunter2"}).stdout.strip()
    secret = site.dibs("webhook", "secret", url).stdout.strip()

    (call,) = receiver.heard()
    event, shown = call.verified(secret), site.client.job(job)
    assert (call.path, call.headers["content-type"]) == ("/hooks/mine?key=a%2Fb", "application/json")
    assert (event["type"], event["data"]) == ("job.ended", shown)
    assert (shown["exit_code"], shown["command"], shown["webhook"]) == (3, list(command), f"{url}?key=a%2Fb")
    assert datetime.fromisoformat(event["timestamp"]).timestamp() == pytest.approx(shown["finished"], abs=1e-3)
    assert b"hunter2" not in call.body
    assert outcomes(site.client, job)[0]["details"] == {"id": call.headers["webhook-id"], "try": 1, "status": 204}
    assert "Its webhook answered 204." in site.dibs("events", job).stdout


def test_the_manuals_check_takes_a_real_call_and_no_other(site, receiver, url):
    manual, names = (Path(__file__).parents[2] / "docs/topics/webhooks.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    site.submit(["true"], webhook=url)

    (call,), secret, is_genuine = receiver.heard(), secret_for(site, url), names["is_genuine"]
    assert is_genuine(secret, call.headers, call.body)
    assert not is_genuine(secret, call.headers, call.body + b" ")
    assert not is_genuine(secret, call.headers | {"webhook-id": "msg_other"}, call.body)


def test_an_address_that_is_not_allowed_is_refused_at_submission(site, receiver):
    before = site.client.jobs(all=True, limit=1)
    assert "allows no webhooks" in site.refusal("submit", "--webhook", receiver.url, "--", "true")
    allow(site, f"{receiver.url}/hooks")
    for words in (["submit"], ["run", "--dry-run"]):
        assert f"at or below {receiver.url}/hooks." in site.refusal(*words, "--webhook", receiver.url, "--", "true")
    assert "--webhook: The path" in site.refusal("submit", "--webhook", f"{receiver.url}/hooks/../a", "--", "true")
    assert "at or below" in site.refusal("webhook", "secret", receiver.url)
    assert site.client.jobs(all=True, limit=1) == before


def test_it_is_checked_again_when_the_job_ends(site, receiver, url):
    job = site.submit(["true"], webhook=url, suspended=True)
    allow(site)
    site.client.resume(job)
    (outcome,) = outcomes(site.client, job)
    assert outcome["message"] == "Its webhook is no longer allowed by the policy. The call has been given up."
    assert receiver.calls == []


def test_an_array_gives_one_call_for_each_time_that_all_of_it_has_ended(site, receiver, url):
    script = "[ $DIBS_TASK_ID != 1 ] || [ $DIBS_ATTEMPT = 3 ]"
    array = site.submit(["sh", "-c", script], array="0-3%2", retries=1, webhook=url)
    outcomes(site.client, array)
    site.client.retry(array, failed=True)
    outcomes(site.client, array, 2)

    sent = [call.verified(secret_for(site, url))["data"] for call in receiver.calls]
    assert [(job["id"], job["state"], job["array"]["states"]) for job in sent] == [
        (array, "failed", {"failed": 1, "succeeded": 3}),
        (array, "succeeded", {"succeeded": 4}),
    ]
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 2


def test_a_job_that_never_ran_is_told_of_too(site, receiver, url):
    first = site.submit(["true"], suspended=True)
    second = site.submit(["true"], after=first, webhook=url)
    site.client.cancel(first)
    job = receiver.heard()[0].verified(secret_for(site, url))["data"]
    assert (job["id"], job["state"], job["reason"]["code"]) == (second, "cancelled", "dependency_failed")


def test_a_redirect_is_not_followed_and_the_same_call_is_made_again(site, receiver, url):
    receiver.statuses += [307]
    reasons = outcomes(site.client, site.submit(["true"], webhook=url), 2)

    assert codes(reasons) == ["failed", "delivered"]
    assert reasons[0]["message"].endswith("a redirect, which is not followed. It will be called again in 1s.")
    first, second = receiver.calls
    assert (second.path, second.headers["webhook-id"]) == (first.path, first.headers["webhook-id"])
    assert second.verified(secret_for(site, url)) == first.verified(secret_for(site, url))
    assert second.headers["webhook-timestamp"] > first.headers["webhook-timestamp"]


def test_a_receiver_that_hangs_or_is_down_holds_up_nothing_else(site, receiver):
    with Receiver() as hanging, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        down_url = f"http://127.0.0.1:{down.getsockname()[1]}"
        allow(site, receiver.url, hanging.url, down_url)
        hanging.answering.clear()
        stuck = [site.submit(["true"], webhook=hanging.url, suspended=True) for _ in range(AT_ONCE + 2)]
        site.clear()
        hanging.heard(AT_ONCE)

        unheard = site.submit(["true"], webhook=down_url)
        assert outcomes(site.client, unheard)[0]["message"].startswith("Its webhook could not be reached.")
        assert codes(outcomes(site.client, site.submit(["true"], webhook=receiver.url))) == ["delivered"]
        assert len(hanging.calls) == AT_ONCE
        hanging.answering.set()
        assert [codes(outcomes(site.client, job)) for job in stuck] == [["delivered"]] * len(stuck)
        allow(site)
        until(lambda: codes(outcomes(site.client, unheard))[-1] == "abandoned")


def test_a_call_has_a_time_limit_and_https_must_be_https(receiver, monkeypatch):
    unsafe = asyncio.run(calling.call(receiver.url.replace("http", "https"), "msg_1", "{}", b"key"))
    assert (unsafe.status, receiver.calls) == (None, [])
    monkeypatch.setattr(calling, "PATIENCE", 0.05)
    receiver.answering.clear()
    assert asyncio.run(calling.call(receiver.url, "msg_1", "{}", b"key")) == (None, "did not answer within 0.05s")


FATES = {
    "any 2xx is taken, however late": ((299, len(PAUSES), 2 * TOO_OLD), Fate.DELIVERED),
    "a refusal may pass": ((404, 0, 0), Fate.FAILED),
    "so may silence": ((None, len(PAUSES) - 1, sum(PAUSES)), Fate.FAILED),
    "gone is for good": ((410, 0, 0), Fate.ABANDONED),
    "the tries run out": ((500, len(PAUSES), 0), Fate.ABANDONED),
    "and so does the time": ((500, 0, TOO_OLD + 1), Fate.ABANDONED),
}


@pytest.mark.parametrize(("attempt", "fate"), FATES.values(), ids=FATES)
def test_retries_are_bounded(attempt, fate):
    assert fate_of(*attempt) is fate


def test_the_site_hears_of_every_job_and_no_replica_under_a_secret_of_its_own(site, receiver):
    own, sites = f"{receiver.url}/hooks/hunter2", f"{receiver.url}/all"
    allow(site, f"{receiver.url}/hooks", every_job=[sites])
    site.client.start_service("worker", ["sleep", "600"])
    site.client.stop_service("worker", force=True)
    until(lambda: not site.client.jobs(), "the replica to end")
    jobs = [site.submit(["true"]), site.submit(["true"], webhook=own)]
    outcomes(site.client, jobs[0]), outcomes(site.client, jobs[1], 2)

    secret = site.dibs("webhook", "secret", "--every-job", sites).stdout.strip()
    heard = [call.verified(secret)["data"] for call in receiver.calls if call.path == "/all"]
    assert sorted((job["id"], job["webhook"]) for job in heard) == sorted((job, None) for job in jobs)
    assert secret != secret_for(site, own)


def test_a_secret_is_for_one_receiver_until_it_is_rotated(site, receiver):
    allow(site, receiver.url, "https://other.test")
    old = secret_for(site, receiver.url)
    assert secret_for(site, f"{receiver.url}/below") == old != secret_for(site, "https://other.test")

    new = site.dibs("webhook", "secret", "--rotate", receiver.url).stdout.strip()
    job = site.submit(["true"], webhook=receiver.url)
    (call,) = receiver.heard()
    assert call.verified(new)["data"]["id"] == job
    with pytest.raises(WebhookVerificationError):
        call.verified(old)
    assert site.client.audit(limit=1)[0]["action"] == "webhook.rotate"


def test_calls_survive_a_killed_server(fresh, receiver):
    site = fresh.start()
    allow(site, receiver.url)
    secret = secret_for(site, receiver.url)
    receiver.answering.clear()
    ended, running = (site.submit(command, webhook=receiver.url, cpu=0.1) for command in (["true"], gated("job")))
    (cut_off,) = receiver.heard()
    site.started("job")
    site.kill_server()
    receiver.answering.set()
    site.release("job")
    site.start(policy=None)

    assert [codes(outcomes(site.client, job)) for job in (ended, running)] == [["delivered"]] * 2
    after = {call.verified(secret)["data"]["id"]: call for call in receiver.calls[1:]}
    assert after.keys() == {ended, running}
    assert (after[ended].headers["webhook-id"], after[ended].body) == (cut_off.headers["webhook-id"], cut_off.body)
