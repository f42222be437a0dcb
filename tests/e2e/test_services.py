"""Declaring services, and keeping them up."""

import os
import shlex
import signal
import sys

import pytest

from dibs import DibsError
from tests.pool import WITH_DIBS, Pool
from tests.site import gated, until, visit

SLEEP = ("--", "sleep", "600")
ON_A_PORT = ["sh", "-c", 'exec "$0" -m http.server --bind 127.0.0.1 $DIBS_LISTEN_PORT', sys.executable]


def reaches(site, name, state):
    until(lambda: site.client.service(name)["state"] == state, f"{name} to be {state}")
    return site.client.service(name)


def test_a_replica_that_dies_is_started_again(site):
    pool = Pool(site, 1)
    os.kill(int(site.lines(f"{pool[0]}.pids")[0]), signal.SIGKILL)
    until(lambda: len(site.lines(f"{pool[0]}.pids")) == 2)
    assert "It exited with status 137" in pool.dibs("events").stdout
    assert "Service: 1 wanted, 1 running" in site.dibs("ls").stdout


def test_a_replica_that_fails_its_health_check_is_started_again(site):
    health = ("--health-command", "cat well", "--health-interval", "0.1s", "--health-failures", "1")
    (site.work / "well").touch()
    site.dibs("service", "start", "frail", *health, *SLEEP)
    reaches(site, "frail", "running")
    (site.work / "well").unlink()
    until(lambda: site.client.service("frail")["replicas"][0]["attempts"] == 2)
    until(lambda: "said: cat: well: No such file" in site.dibs("service", "show", "frail").stdout)
    timeline = site.dibs("service", "events", "frail").stdout
    assert "Its health check failed 1 time in a row: it exited with status 1." in timeline
    assert "No such file" not in timeline, "Anyone can read a timeline."


def test_a_side_car_has_its_own_size_and_log_and_is_charged_with_the_rest(site):
    sidecar = ("--sidecar", "Ship=sh -c 'echo shipping; exec sleep 600'", "--sidecar-memory", "ship=64Mi")
    started = site.json("service", "start", "duo", "--cpu", 1, "--memory", "256Mi", *sidecar, "sleep", "600")
    assert started["resources"] == site.client.nodes()[0]["used"] == {"cpu": 1.1, "memory": 320 * 2**20, "gpu": 0}
    until(lambda: site.dibs("service", "logs", "duo", "--sidecar", "ship").stdout == "shipping\n")
    assert site.dibs("service", "logs", "duo").stdout == ""
    assert "Did you mean 'ship'?" in site.refusal("service", "logs", "duo", "--sidecar", "shop")
    site.client.apply_policy("rules: [{for: everyone, max: {cpu: 1.5}}]")
    assert "That includes 1 CPU and 64Mi" in site.refusal("service", "update", "duo", "--sidecar-cpu", "ship=1")


def test_a_side_car_that_ends_has_its_replica_restarted_only_after_its_task(site):
    pool = Pool(site, 1, "--sidecar", f"ship={shlex.join(gated('ship', then='rm ship.go; exit 3'))}")
    pool.begin_task(pool[0])
    site.release("ship")
    until(lambda: "Its side-car ship exited with status 3." in pool.show()["reason"]["message"])
    pool.end_task(pool[0])
    until(lambda: len(site.lines("ship.started")) == len(site.lines(f"{pool[0]}.pids")) == 2)


def test_a_busy_replica_that_fails_its_health_check_says_that_its_restart_waits(site):
    (site.work / "well").touch()
    pool = Pool(site, 1, "--health-command", "cat well", "--health-interval", "0.1s", "--health-failures", "1")
    pool.begin_task(pool[0])
    reaches(site, "pool", "running")
    (site.work / "well").unlink()
    until(lambda: "status 1. It is restarted when its task ends." in pool.show()["reason"]["message"])


def test_variables_and_side_cars_are_changed_and_dropped_by_name(site):
    sidecars = ("--sidecar", "a=sleep 600", "--sidecar", "b=sleep 600")
    site.dibs("service", "start", "named", "--replicas", 0, "--env", "A=1", "--env", "b=2", *sidecars, *SLEEP)
    changed = site.json("service", "update", "named", "--unset", "env.A", "--env", "C=3", "--unset", "sidecars.a")
    assert (changed["env"], [each["name"] for each in changed["sidecars"]]) == (["b", "C"], ["b"])
    assert "It has no env.A to unset. It has b and C." in site.refusal("service", "update", "named", "--unset", "env.A")


def test_the_id_of_its_revision_stands_for_a_service_even_with_no_replica_left(site):
    pool = Pool(site, 2)
    pool.dibs("scale", 0)
    pool.has_only()
    assert "No replica is left, so this is the last" in pool.dibs("logs").stderr
    revision = pool.show()["revision"]
    assert site.client.wait(revision, timeout=0)["state"] == "running"
    assert site.dibs("why", revision).stdout == f"Job {revision} (pool) is running. 0 wanted, 0 running.\n"
    assert "nothing to cancel" not in site.dibs("cancel", revision).stderr
    assert (pool.show()["state"], site.state(revision)) == ("stopped", "cancelled")


def test_ls_names_a_service_that_has_no_replica_to_list(site):
    site.client.start_service("dormant", ["true"], replicas=0)
    site.client.start_service("awake", ["sleep", "600"])
    listed = site.dibs("ls")
    assert "awake" in listed.stdout
    assert listed.stderr == "Services with no replica now: dormant. See `dibs service list`.\n"
    assert "dormant" not in site.dibs("ls", "--user", "nobody").stderr


def test_a_file_applied_again_changes_only_what_it_changes(site):
    def apply(text, **options):
        (site.work / "capture.yaml").write_text(f"command: sh -c 'echo $MODE; exec sleep 600'\ncpu: 0.5\n{text}")
        return site.json("service", "apply", site.work / "capture.yaml", **options)

    first = apply("replicas: 2\nenv: {MODE: a}")
    assert (first["name"], first["directory"]) == ("capture", str(site.work))
    again = apply("replicas: 3\nenv: {MODE: a}", cwd="/", env={"OTHER": "shell"})
    assert (again["revision"], again["wanted"]) == (first["revision"], 3)
    changed = apply("env: {MODE: b}")
    assert (changed["id"], changed["wanted"]) == (first["id"], 3)
    new = until(
        lambda: [each for each in site.client.service("capture")["replicas"] if each["revision"] > first["revision"]]
    )
    until(lambda: b"".join(site.client.logs(new[0]["id"])) == b"b\n")
    (site.work / "capture.yaml").write_text("command: sleep 600\nreplcas: 2")
    assert "capture.yaml:2: replcas: There is no such key" in site.refusal("service", "apply", "capture.yaml")


def test_a_stopped_service_starts_again_as_it_was(site):
    first = site.client.start_service("again", gated("again"), replicas=0, memory="100Mi", directory=site.work)
    site.dibs("service", "stop", "again")
    assert "again" not in site.dibs("service", "list").stdout
    assert "again" in site.dibs("service", "list", "--all").stdout
    assert "`dibs service start again` starts it again" in site.refusal("service", "scale", "again", 1)
    assert first["id"] not in [int(job["id"]) for job in site.client.jobs(all=True)]
    second = site.json("service", "start", "again", "--cpu", "0.5", cwd="/")
    assert (second["id"], second["resources"]) == (first["id"], first["resources"] | {"cpu": 0.5})
    site.started("again")
    for verb in (("scale", "again", 3), ("stop", "again"), ("stop", "again")):
        site.dibs("service", *verb)
    assert site.json("service", "start", "again")["wanted"] == 3


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "There is no command"),
        (("--", "no-such-program"), "no-such-program"),
        (("--replicas", "-2", *SLEEP), "--replicas: '-2' is not a whole number"),
        (("--memory", "1Ti", *SLEEP), "No node can ever hold"),
        (("--min-replicas", "2", *SLEEP), "autoscaling also needs max-replicas"),
        (("--min-replicas", "3", "--max-replicas", "2", *SLEEP), "is above max-replicas"),
        (("--max-replicas", "2", "--busy-share", "80", *SLEEP), "as in 0.8 or 80%"),
        (("--health-path", "/ok", *SLEEP), "Add listen"),
        (("--health-interval", "5s", *SLEEP), "but no check"),
        (("--health-command", "no-such-program", *SLEEP), "Its health command: "),
        (("--health-command", "echo checking; false", *SLEEP), "--health-command: No shell reads this line, so ;"),
        (("--health-command", "test -e $HOME/ok", *SLEEP), "so $ would do nothing"),
        (("--sidecar-cpu", "ship=1", *SLEEP), "Side-car ship has no command"),
        (("--sidecar", "ship=true", "--sidecar-memory", "ship=lots", *SLEEP), "--sidecar-memory: 'lots'"),
        (("--sidecar", "../up=true", *SLEEP), "cannot name a side-car"),
        (("--env", "MODE", *SLEEP), "--env: Each variable needs a value"),
        (("--after", "999999", *SLEEP), "There is no job 999999"),
    ],
)
def test_a_mistake_is_named_and_starts_nothing(site, flags, said):
    assert said in site.refusal("service", "start", "never", *flags)
    assert "never" not in [each["name"] for each in site.client.services(all=True)]


def test_a_step_after_a_service_runs_once_that_is_up(site):
    (site.work / "study.yaml").write_text("""
        steps:
          fetch: {command: touch data}
          db: {command: sleep 600, after: fetch, service: {health_command: test -e up, health_interval: 0.1s}}
          load: {command: 'true', after: db}
    """)
    site.dibs("project", "apply", "study.yaml")
    fetch, load = site.dibs("project", "run", "study").stdout.split()
    until(lambda: site.client.service("study-db")["replicas"][0]["health"] == "starting")
    assert (site.state(fetch), site.state(load)) == ("succeeded", "pending")
    (site.work / "up").touch()
    site.reaches(load, "succeeded")

    replicas = site.client.service("study-db")["replicas"]
    site.dibs("wait", *site.dibs("project", "run", "study").stdout.split())
    assert site.client.service("study-db")["replicas"] == replicas
    site.client.apply_service("command: sleep 500", file_name="study-db")
    assert "study-db is running, and is not this step's" in site.refusal("project", "run", "study")
    site.dibs("project", "delete", "study")


def test_a_project_whose_services_together_pass_a_quota_starts_nothing(site):
    site.client.apply_policy("rules: [{for: everyone, quota: {cpu: 3}}]")
    step = "{command: sleep 600, cpu: 1, service: {replicas: 2}}"
    site.client.apply_project(f"steps: {{first: {{command: 'true'}}, a: {step}, b: {step}}}", file_name="both")
    assert "with 2 CPUs wanted by both-a" in site.refusal("project", "run", "both")
    assert site.client.services() == site.client.jobs() == []
    site.client.delete_project("both")


def test_only_what_neither_computes_nor_is_busy_nor_visited_is_stopped_as_idle(site):
    """Field failure: a notebook in the middle of a long run was stopped, since idle meant no traffic."""
    commands = {
        "computing": ["sh", "-c", "until [ -e go ]; do :; done; exec sleep 600"],
        "leasing": ["sh", "-c", "mkfifo pipe; dibs busy -- cat pipe; exec sleep 600"],
        "visited": ON_A_PORT,
    }
    how = {"idle_timeout": "2s", "cpu": 0.5, "directory": site.work, "environment": WITH_DIBS}
    for name, command in commands.items():
        site.client.start_service(name, command, listen="port" if name == "visited" else None, **how)
    token = {"Authorization": f"Bearer {site.client.create_token()['token']}"}
    url = reaches(site, "visited", "running")["url"]
    site.client.start_service("nothing", ["sleep", "600"], **how)
    until(lambda: visit(url, token).status == 200 and site.client.service("nothing")["state"] == "stopped")
    assert site.client.service("nothing")["reason"]["code"] == "idle"
    assert [site.client.service(name)["state"] for name in commands] == ["running"] * 3

    (site.work / "go").touch()
    (site.work / "pipe").write_text("")
    assert [reaches(site, name, "stopped")["reason"]["code"] for name in commands] == ["idle"] * 3


def test_a_replica_has_an_address_once_it_listens(site):
    (site.work / "hello.txt").write_text("hello")
    command = [*gated("files", 'exec "$@"'), "sh", *ON_A_PORT]
    replica = site.client.start_service("files", command, listen="port", directory=site.work)["replicas"][0]["id"]
    site.started("files")
    with pytest.raises(DibsError, match="is not listening"):
        site.client.replica_address("files", replica)
    with pytest.raises(DibsError, match="has no replica 0_0"):
        site.client.replica_address("files", "0_0")
    site.release("files")
    until(lambda: site.client.service("files")["state"] == "running")
    address = site.client.replica_address("files", replica)
    assert visit("http://{host}:{port}/hello.txt".format(**address)).text == "hello"


def test_a_link_signs_a_browser_in_and_it_stays_in_across_a_restart(fresh):
    site = fresh.start()
    (site.work / "hello.txt").write_text("hello")
    started = site.client.start_service("files", ON_A_PORT, listen="port", health_path="/", directory=site.work)
    link = site.dibs("service", "open", "files", "--wait").stdout.strip()
    page = f"{started['url']}hello.txt"
    assert visit(page).status == 401
    cookie = {"Cookie": visit(link).headers["Set-Cookie"].partition(";")[0]}
    assert visit(page, cookie).text == "hello"
    site.kill_server()
    assert site.json("service", "show", "files")["url"] == started["url"]
    assert visit(page, cookie).text == "hello"
    site.dibs("service", "stop", "files")
    until(lambda: "stopped the service" in visit(page, cookie).text)
