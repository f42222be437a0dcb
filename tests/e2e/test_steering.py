"""Suspending, updating, giving way and asking why, with real processes."""

import shlex
import signal

from tests.site import gated, is_alive, until

COUNTER = ["sh", "-c", "while :; do echo . >> count; sleep 0.01; done"]


def counts_on(site):
    before = len(site.lines("count"))
    return until(lambda: len(site.lines("count")) > before, "the counter to move")


def count_around_another_job(site):
    """A whole job runs between the two readings, after the freeze has been carried out."""
    site.client.wait(site.submit(["true"], cpu=0.1))
    before = len(site.lines("count"))
    site.client.wait(site.submit(["sh", "-c", "for i in 1 2 3 4 5; do sleep 0.01; done"], cpu=0.1))
    return before, len(site.lines("count"))


def test_suspend_frees_the_cpu_and_keeps_the_memory(site):
    job = site.submit(COUNTER, cpu=4, memory="2Gi")
    counts_on(site)
    assert site.json("suspend", job)["state"] == "suspended"
    assert site.json("nodes")[0]["used"] == {"cpu": 0, "memory": 2 * 2**30, "gpu": 0}
    before, after = count_around_another_job(site)
    assert before == after
    assert site.json("resume", job)["state"] == "running"
    counts_on(site)


def test_a_job_that_opted_in_is_frozen_for_higher_priority_and_carries_on(site):
    low = site.submit(COUNTER, cpu=4, preempt="freeze")
    counts_on(site)
    high = site.submit(gated("high"), cpu=4, priority="high")
    site.started("high")
    assert site.state(low) == "suspended"
    site.release("high")
    counts_on(site)
    job = site.client.job(low)
    assert (job["attempts"], job["preemptions"], site.state(high)) == (1, 1, "succeeded")


def test_each_victim_is_evicted_once_however_slowly_it_stops(site):
    """The room that the quick one frees is kept for the job that it was freed for."""
    site.client.apply_policy("scheduling: {grace: 10m}")
    stubborn = ["sh", "-c", "trap '' TERM; " + gated("slow")[2]]
    quick, slow = (site.submit(each, cpu=2, priority="low", preempt="requeue") for each in (gated("quick"), stubborn))
    site.started("quick"), site.started("slow")
    high = site.submit(["true"], cpu=4, priority="high")
    assert site.reaches(quick, "pending")["reason"]["details"]["held_for"] == high
    assert (site.state(slow), site.client.job(high)["reason"]["code"]) == ("stopping", "making_room")
    site.release("slow")
    site.release("quick")
    jobs = [site.client.wait(job) for job in (quick, slow, high)]
    assert [(job["state"], job["attempts"]) for job in jobs] == [("succeeded", 2), ("succeeded", 2), ("succeeded", 1)]


def test_equals_take_turns_on_real_time(site):
    site.client.apply_policy("scheduling: {quantum: 1s}")
    first, second = (site.submit(gated(name), cpu=4, preempt="freeze") for name in ("first", "second"))
    until(lambda: site.client.job(second)["preemptions"], "the first job's second turn")
    assert "after running for its quantum" in site.dibs("events", first).stdout


def test_why_names_the_shortfall_those_ahead_the_start_and_a_change_that_works(site):
    site.submit(gated("big"), memory="6Gi", time_limit="1h")
    job = site.submit(["true"], memory="5Gi", name="train")
    behind = site.submit(["true"], memory="7Gi")
    assert f"Ahead of it: {job} (train" in site.dibs("why", behind).stdout
    site.client.cancel(behind)

    said = site.dibs("why", job).stdout
    assert "short of 3Gi of memory" in said
    assert "should start within" in said
    assert "With --memory 2Gi it would start now." in said
    site.dibs(*shlex.split(said.splitlines()[-1])[1:])
    assert site.client.wait(job)["state"] == "succeeded"


def test_why_admits_that_a_start_cannot_be_known(site):
    blocker = site.submit(gated("a"), cpu=4, name="endless")
    start = site.json("why", site.submit(["true"]))["expected_start"]
    assert start == {"at": None, "message": f"Its start cannot be known: job {blocker} (endless) has no time limit."}


def test_a_finished_job_can_be_given_more_and_run_again(site):
    job = site.client.wait(site.submit(["printenv", "OMP_NUM_THREADS"]))["id"]
    assert f"`dibs retry {job}`" in site.dibs("update", job, "--cpu", "2").stderr
    site.dibs("retry", job)
    assert site.output(job) == "1\n2\n"


def test_dependencies_can_be_dropped(site):
    job = site.submit(["true"], after=site.submit(gated("a")))
    site.dibs("update", job, "--after", "none")
    assert site.client.wait(job)["state"] == "succeeded"


def test_cancelling_a_queue_starts_none_of_it(site):
    jobs = [site.submit(gated(f"job{index}"), cpu=4) for index in range(3)]
    site.dibs("cancel", *jobs)
    assert [site.client.wait(job)["attempts"] for job in jobs] == [1, 0, 0]


def test_cancel_ends_every_descendant_before_the_gpu_is_handed_on(site):
    workers = """
        setsid sh -c 'echo $$ > detached.started; exec sleep 600' &
        sh -c 'trap "" TERM; echo $$ > deaf.started; while :; do sleep 0.05; done' &
        wait
    """
    job = site.submit(["sh", "-c", workers], gpu=2)
    pids = [site.started("detached"), site.started("deaf")]
    site.submit(gated("bystander"))
    successor = site.submit(["sh", "-c", f"! kill -0 {pids[0]} && ! kill -0 {pids[1]}"], gpu=1)
    site.dibs("cancel", job)
    assert site.client.wait(successor)["state"] == "succeeded"
    assert is_alive(site.started("bystander"))


def test_what_a_job_says_as_ctrl_c_stops_it_is_shown(site):
    site.client.apply_policy("scheduling: {grace: 30s}")
    process = site.spawn(
        "run", "--", "sh", "-c", "trap 'echo saved; exit' TERM; echo ready; while :; do sleep 0.02 & wait; done"
    )
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == "saved\n"
    assert process.returncode == 130
