"""Starting, stopping, and what survives `kill -9`."""

import os
import sqlite3
import stat
from contextlib import closing

import psutil

from dibs.home import Home
from tests.site import Site, gated, is_alive, until

SMALL = ("--cpu", "1", "--memory", "2Gi", "--gpu", "2")


def test_the_first_command_starts_a_personal_server_and_says_so(fresh):
    assert "No server is running" in fresh.refusal("server", "status")
    first = fresh.dibs("run", "--", "echo", "hello")
    assert (first.stdout, "Started a personal server" in first.stderr) == ("hello\n", True)
    assert fresh.dibs("run", "--", "true").stderr == ""
    status = fresh.json("server", "status")
    assert status["url"].startswith("http://127.0.0.1:")
    assert "the machine has" in fresh.dibs("nodes").stdout
    assert [stat.S_IMODE((fresh.home / name).stat().st_mode) for name in (".", "dibs.db")] == [
        0o700,
        0o600,
    ]
    fresh.dibs("server", "stop")
    until(lambda: not is_alive(status["pid"]))
    assert "No server is running" in fresh.dibs("server", "stop").stderr


def test_a_home_too_deep_for_a_socket_name_works(tmp_path):
    folder = tmp_path / ("é " * 60)
    folder.mkdir()
    with closing(Site(folder)) as site:
        assert site.dibs("run", "--", "echo", "deep").stdout == "deep\n"


def test_a_node_keeps_its_type_and_labels_through_an_automatic_start(fresh):
    assert "--label: Each label needs a value" in fresh.refusal("server", "start", "--label", "ssd")
    fresh.start("--node-type", "big", "--label", "disk=ssd", "--label", "room=B12").kill_server()
    (node,) = fresh.json("nodes")
    assert (node["node_type"], node["labels"]) == ("big", {"disk": "ssd", "room": "B12"})


def test_commands_use_the_machines_shared_home_unless_told_otherwise(tmp_path, monkeypatch):
    def chosen(**options):
        return Home.from_environment(shared_home=tmp_path / "lab", **options).path.relative_to(tmp_path).as_posix()

    monkeypatch.delenv("DIBS_HOME", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    assert (chosen(), chosen(to_share=True)) == ("state/dibs", "state/dibs" if os.geteuid() else "lab")
    (tmp_path / "lab").mkdir()
    Home(tmp_path / "lab").shared_mark.touch()
    assert chosen() == "lab"
    monkeypatch.setenv("DIBS_HOME", str(tmp_path / "mine"))
    assert chosen() == chosen(to_share=True) == "mine"


def test_nothing_runs_twice_and_every_result_is_true_after_kills(fresh):
    site = fresh.start(*SMALL)
    for name in "abd":
        site.release(name)
    a, b = site.submit(gated("a")), site.submit(gated("b", then="exit 3"))
    c, d = site.submit(gated("c", then="echo still heard; exit 5")), site.submit(gated("d"))
    pid = site.started("c")

    (launcher,) = psutil.Process(site.client.server()["pid"]).children()
    launcher.kill()
    until(lambda: [step["kind"] for step in site.client.events(c)][-2:] == ["unknown", "found"])
    site.kill_server()
    site.release("c")
    until(lambda: not is_alive(pid))

    assert "with --cpu=1 --memory=2Gi --gpu=2 as before" in site.dibs("ls").stderr
    assert [site.client.wait(job)["exit_code"] for job in (a, b, c, d)] == [0, 3, 5, 0]
    assert [len(site.lines(f"{name}.started")) for name in "abcd"] == [1, 1, 1, 1]
    assert site.output(c) == "still heard\n"


def test_an_adopted_job_keeps_its_gpu_and_can_be_cancelled(fresh):
    site = fresh.start(*SMALL)
    show_gpu = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES > $0.gpu; echo $$ > $0.started; exec sleep 600"]
    placeholder = site.submit(gated("x"), cpu=0.1, gpu=1)
    a = site.submit([*show_gpu, "a"], cpu=0.1, gpu=1)
    pid = site.started("a")
    site.client.cancel(placeholder), site.client.wait(placeholder)
    site.dibs("update", a, "--priority", "high")
    site.kill_server()
    site.start(*SMALL)

    _, c = (site.submit([*show_gpu, name], cpu=0.1, gpu=1) for name in "bc")
    site.started("b")
    assert (site.client.job(a)["gpus"], site.lines("a.gpu"), site.lines("b.gpu")) == ([1], ["1"], ["0"])
    assert site.state(c) == "pending"
    site.client.cancel(a)
    site.started("c")
    assert not is_alive(pid)


def test_a_stop_that_the_server_died_in_is_seen_through(fresh):
    site = fresh.start(*SMALL, policy="scheduling: {grace: 2s}")
    deaf = site.submit(["sh", "-c", "trap '' TERM; " + gated("deaf")[2]], gpu=2)
    pid, waiting = site.started("deaf"), site.submit(["true"], gpu=2)
    site.client.cancel(deaf)
    site.kill_server()
    site.dibs("wait", waiting)
    assert (site.state(deaf), is_alive(pid)) == ("cancelled", False)
    assert site.client.nodes()[0]["used"] == {"cpu": 0, "memory": 0, "gpu": 0}


def test_a_job_that_ended_in_time_is_not_blamed_for_a_limit_that_passed_with_no_server(fresh):
    site = fresh.start(*SMALL)
    job = site.submit(gated("a"), time_limit="1h")
    shim = psutil.Process(site.started("a")).ppid()
    site.dibs("server", "stop")
    site.release("a")
    until(lambda: not is_alive(shim), "its end to be recorded")
    with closing(sqlite3.connect(site.home / "dibs.db")) as database, database:
        database.execute("UPDATE clock_offsets SET seconds = seconds + 7200")
    assert site.json("wait", job)[0]["state"] == "succeeded"


def test_run_rides_out_the_death_of_the_server(fresh):
    site = fresh.start(*SMALL)
    run = site.spawn("run", "--", "sh", "-c", "echo before; " + gated("a", then="echo after; exit 9")[2])
    assert run.stdout.readline() == "before\n"
    site.kill_server()
    site.release("a")
    assert (run.communicate()[0], run.returncode) == ("after\n", 9)


def test_the_queue_the_policy_and_the_keys_come_back_as_they_were(fresh):
    site = fresh.start(*SMALL, policy="scheduling: {quantum: 7h, grace: 0s}")
    frozen = site.submit(gated("frozen"), cpu=0.5)
    site.started("frozen")
    site.client.suspend(frozen)
    running = site.submit(gated("running"), cpu=0.5, time_limit="5000h")
    site.submit(["true"], name="holder")
    site.submit(["true"], array="0-4%2", after=running, idempotency_key="once")
    before = site.client.jobs(tasks=True), site.client.policy(), site.client.nodes()
    site.kill_server()
    site.start(*SMALL, policy=None)
    assert (site.client.jobs(tasks=True), site.client.policy(), site.client.nodes()) == before
    assert site.submit(["true"], array="0-4%2", after=running, idempotency_key="once") == "4"
    site.release("frozen"), site.release("running"), site.client.resume(frozen)
    site.dibs("wait", "1", "2", "3", "4")


def test_a_change_that_cannot_be_saved_is_refused_and_leaves_no_trace(fresh):
    site = fresh.start(*SMALL)
    running = site.submit(gated("running"))
    with closing(sqlite3.connect(site.home / "dibs.db", isolation_level=None)) as database:
        database.execute("CREATE TRIGGER jam BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'disk is full'); END")
        assert "nothing changed: disk is full" in site.refusal("submit", "--", *gated("lost"))
        assert "nothing changed" in site.refusal("cancel", running)
        site.release("running")
        until(lambda: (site.home / "server.log").read_text().count("was not saved") >= 3)
        database.execute("DROP TRIGGER jam")
    assert site.client.wait(running)["state"] == "succeeded"
    assert (len(site.client.jobs(all=True)), site.lines("lost.started")) == (1, [])


def test_a_follower_waits_for_a_server_that_was_stopped_on_purpose(fresh):
    site = fresh.start(*SMALL)
    follower = site.spawn("logs", "-f", site.submit(["sh", "-c", "echo up; " + gated("a", then="echo done")[2]]))
    assert follower.stdout.readline() == "up\n"
    site.dibs("server", "stop")
    assert "waiting for it to come back" in follower.stderr.readline()
    assert not os.path.lexists(site.home / "socket")
    site.release("a")
    site.start(*SMALL)
    assert follower.communicate()[0] == "done\n"
