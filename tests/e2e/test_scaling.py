"""Scaling, rolling and draining a pool of real workers."""

from tests.pool import Pool
from tests.site import is_alive, until


def test_a_scale_down_takes_the_idle_worker_and_then_waits_for_a_busy_one(site):
    """Field failure: victims were chosen blind, and a change of count replaced every worker."""
    pool = Pool(site, 3)
    oldest, idle, newest = pool
    pool.begin_task(oldest, newest)

    assert pool.dibs("scale", 2, "--dry-run").stdout == f"{idle} would go. It is idle.\nNothing was changed.\n"
    assert pool.show()["wanted"] == 3
    pool.dibs("scale", 2)
    pool.has_only(oldest, newest)
    assert "1 replica would have to go, but all are busy" in pool.dibs("scale", 1, "--dry-run").stdout
    pool.dibs("scale", 1)
    shown = site.json("service", "show", "pool")
    assert (shown["wanted"], shown["reason"]["code"]) == (1, "scale_down_pending")
    assert [(each["state"], each["busy"]) for each in shown["replicas"]] == [("running", True)] * 2
    assert (
        f"1 wanted, 2 running. 1 replica still to go, but {oldest} and {newest} are busy." in pool.dibs("show").stdout
    )

    pool.end_task(oldest, and_ask_for_another=True)
    pool.has_only(newest)
    assert site.lines(f"{oldest}.done") == ["done"]
    assert [len(site.lines(f"{each}.pids")) for each in pool] == [1, 1, 1]
    assert is_alive(int(site.lines(f"{newest}.holder")[0]))


def test_a_named_worker_goes_after_its_task_unless_the_count_goes_up_first(site):
    pool = Pool(site, 2)
    pool.begin_task(pool[0])
    assert f"{pool[0]} goes when its task ends" in pool.dibs("scale", 1, "--remove", pool[0]).stderr
    assert f"{pool[0]} stays after all." in pool.dibs("scale", 2).stderr
    assert not any(each["leaving"] for each in pool.replicas().values())
    pool.dibs("scale", 1, "--remove", pool[0])
    pool.end_task(pool[0])
    pool.has_only(pool[1])


def test_only_a_deadline_or_force_interrupts(site):
    pool = Pool(site, 2)
    pool.begin_task(*pool)
    pool.dibs("scale", 1, "--deadline", "0.2s")
    until(lambda: len(pool.replicas()) == 1)
    assert "is stopping. 0 wanted, 1 running." in pool.dibs("stop").stderr
    pool.dibs("stop", "--force")
    until(lambda: pool.show()["state"] == "stopped")
    assert [site.client.job(each)["reason"]["code"] for each in pool] == ["interrupted"] * 2


def test_cost_and_protection_decide_who_stays(site):
    pool = Pool(site, 3)
    pool.dibs("cost", pool[0], "-5")
    assert f"{pool[0]} goes. It is idle, and its removal cost, -5," in pool.dibs("scale", 2).stderr
    pool.dibs("protect", pool[2])
    assert "is protected" in pool.refusal("scale", 1, "--remove", pool[2])
    pool.dibs("scale", 0)
    pool.has_only(pool[2])
    pool.dibs("unprotect", pool[2])
    pool.has_only()


def test_an_unmodified_worker_that_computes_outlasts_one_that_does_not(site):
    newest_computes = "case $DIBS_REPLICA_ID in *_1) while :; do :; done;; *) exec sleep 600;; esac"
    site.client.start_service("plain", ["sh", "-c", newest_computes], replicas=2, cpu=0.5)
    _, computing = until(lambda: (found := site.client.service("plain")["replicas"])[1]["computed"] and found)
    site.client.scale_service("plain", 1)
    until(lambda: [each["id"] for each in site.client.service("plain")["replicas"]] == [computing["id"]])


def test_a_new_size_rolls_idle_workers_first_and_a_busy_one_after_its_task(site):
    pool = Pool(site, 2, "--health-command", "true", "--health-interval", "0.1s")
    pool.begin_task(pool[1])
    pool.dibs("update", "--tie-break", "oldest")
    assert list(pool.replicas()) == pool.first
    pool.dibs("update", "--memory", "300Mi")
    until(lambda: pool.show()["reason"]["details"].get("busy") == [pool[1]] and pool[0] not in pool.replicas())
    pool.end_task(pool[1])
    until(lambda: pool.show()["reason"]["code"] == "steady")
    assert [pool.told(each)["DIBS_MEMORY"] for each in pool.replicas()] == [str(300 * 2**20)] * 2


def test_a_bad_count_an_unknown_replica_or_too_many_changes_nothing(site):
    site.client.apply_policy("rules: [{for: everyone, quota: {cpu: 2}}]")
    pool = Pool(site, 2)
    before = site.client.service_events("pool")
    for count in ("-1", "two", "1.5", "10001", ""):
        assert "is not a whole number from 0 to 10000" in pool.refusal("scale", count)
    assert f"has no replica 99_9. It has {pool[0]} and {pool[1]}." in pool.refusal("scale", 1, "--remove", "99_9")
    assert "The most that it allows is 4." in pool.refusal("scale", 5)
    assert "Did you mean '--dry-run'?" in pool.refusal("scale", 1, "--dryrun", status=2)
    assert "Choose one" in pool.refusal("scale", 1, "--force", "--deadline", "1m")
    assert "Did you mean 'pool'?" in site.refusal("service", "scale", "pol", 1)
    assert "has been started already" in pool.refusal("start", "--", "true")
    assert site.client.service_events("pool") == before


def test_higher_priority_waits_for_the_task_of_a_worker_that_gives_way(site):
    pool = Pool(site, 1, "--preempt", "requeue", "--priority", "low")
    pool.begin_task(pool[0])
    urgent = site.submit(["true"], cpu=4, priority="high")
    assert pool.replicas()[pool[0]]["reason"]["code"] == "yielding"
    assert site.state(urgent) == "pending"
    pool.end_task(pool[0], and_ask_for_another=True)
    site.reaches(urgent, "succeeded")
    until(lambda: len(site.lines(f"{pool[0]}.pids")) == 2, "the worker to come back")


def test_a_drain_says_what_it_waits_for_and_outlasts_the_server(fresh):
    site = fresh.start("--cpu", "4", "--memory", "4Gi")
    pool, (node,) = Pool(site, 2), site.client.nodes()
    pool.begin_task(pool[0])
    job = site.submit(["sleep", "600"])
    site.dibs("node", "drain", node["name"], "--note", "new disk")
    site.reaches(pool[1], "pending")
    site.kill_server()
    shown = site.dibs("nodes").stdout
    assert f"Waiting for {pool[0]} (pool, {pool.show()['owner']}). It is busy, and moves when its task ends." in shown
    assert f"Waiting for {job} (sleep" in shown
    assert "new disk" in shown
    assert site.client.job(site.submit(["true"]))["reason"]["code"] == "node_drained"

    pool.end_task(pool[0])
    site.reaches(pool[0], "pending")
    site.dibs("node", "drain", node["name"], "--deadline", "0.1s")
    until(lambda: site.client.nodes()[0]["state"] == "drained")
    site.dibs("node", "resume", node["name"])
    assert [site.reaches(each, "running")["attempts"] for each in (*pool, job)] == [2, 2, 2]
    assert "There is no node called nowhere." in site.refusal("node", "drain", "nowhere")
