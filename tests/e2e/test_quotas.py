"""Quotas and budgets on a real server, whose owner is the one member of a group."""

import os
import time
from contextlib import closing

import pytest

from dibs.core.text.units import DAY
from dibs.server.auth.people import user_name
from dibs.server.writer.clock import boot_id, since_boot
from dibs.store.store import Store
from tests.site import gated, is_alive, until

ME = user_name(os.getuid())


def policy(group, grace="1s"):
    return f"scheduling: {{grace: {grace}, retry_delay: 0s}}\ngroups: {{lab: {{members: ['{ME}'], {group}}}}}"


def in_use(site):
    (quota,) = site.client.usage()["quotas"]
    return quota["in_use"]


def test_a_job_waits_for_its_quota_and_every_answer_says_so(site):
    site.client.apply_policy(policy("quota: {cpu: 2}"))
    first, second = site.submit(gated("first"), cpu=2), site.submit(["true"])

    said = f"The quota of group lab is 2 CPUs: 2 in use by {ME} (2), 1 asked."
    assert said in site.dibs("why", second).stdout
    assert said in site.dibs("submit", "--dry-run", "--", "true").stdout
    assert said in site.refusal("submit", "--immediate", "--", "true")
    assert site.client.job(second)["reason"]["code"] == "quota"

    site.client.apply_policy(policy("quota: {cpu: 3}"))
    assert (site.client.wait(second)["state"], site.state(first)) == ("succeeded", "running")


# The first attempt fails. The second outlasts being asked to stop, and the third succeeds.
STUBBORN = """
echo $$ >> a.started
case $(wc -l < a.started) in 1) exit 1;; 3) exit 0;; esac
trap 'echo >> a.asked' TERM
echo >> a.ready
until [ -e a.go ]; do sleep 0.02; done; exit 1
"""


@pytest.mark.parametrize("killed", [False, True], ids=["", "with the server killed during the stop"])
@pytest.mark.parametrize("how", ["evicted", "cancelled"])
@pytest.mark.slow
def test_a_job_that_is_stopped_in_its_retry_leaves_no_quota_behind(fresh, how, killed):
    """After kubernetes-sigs/kueue#14811."""
    site = fresh.start("--cpu", "4", "--memory", "4Gi", "--gpu", "4", policy=policy("quota: {gpu: 2}", grace="5m"))
    a = site.submit(["sh", "-c", STUBBORN], gpu=2, preempt="requeue", retries=1)
    until(lambda: site.lines("a.ready"), "the retry")
    b = site.submit(gated("b"), gpu=2)
    if how == "evicted":
        site.client.update(b, priority="high")
    else:
        site.client.cancel(a)
    until(lambda: site.lines("a.asked"), "the signal")
    if killed:
        site.kill_server()
        site.dibs("ls")
    assert (site.state(a), site.state(b), in_use(site)) == ("stopping", "pending", 2)

    stopped = site.started("a")
    site.release("a")
    site.started("b")
    assert not is_alive(stopped)
    assert (site.state(a), in_use(site)) == ("pending" if how == "evicted" else "cancelled", 2)

    site.release("b")
    assert [site.client.wait(job)["state"] for job in (b, a)] == ["succeeded", "succeeded" if how == "evicted" else how]
    assert in_use(site) == 0


def set_the_clock_to_noon(site):
    """Before its first start. A budget's period can end only at midnight."""
    site.home.mkdir(mode=0o700)
    with closing(Store(site.home / "dibs.db")) as store:
        store.clock_offset(boot_id(), (time.time() // DAY + 0.5) * DAY - since_boot())


def test_a_spent_budget_is_still_spent_after_a_crash(fresh):
    set_the_clock_to_noon(fresh)
    site = fresh.start("--cpu", "1000", "--memory", "4Gi", policy=policy("budget: {cpu_hours: 0.05}"))
    first = site.submit(gated("first"), cpu=900)
    until(lambda: site.client.usage()["budgets"][0]["spent"] > 0.05, "the budget to run out")
    late = site.submit(["true"])
    assert (site.state(first), site.client.job(late)["reason"]["code"]) == ("running", "budget_spent")

    site.release("first")
    site.client.wait(first)
    before = site.client.usage()["budgets"]
    site.kill_server()
    assert "New starts wait until" in site.dibs("why", late).stdout
    assert site.client.usage()["budgets"] == before

    site.client.apply_policy(policy("budget: {cpu_hours: 1000}"))
    assert site.client.wait(late)["state"] == "succeeded"
