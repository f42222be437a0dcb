"""Each job runs as its submitter, and the server gives away neither root nor anyone's secrets."""

import grp
import os
import shutil
from contextlib import closing

import psutil
import pytest

from dibs.client.connection import Connection
from dibs.home import Home
from tests.monitoring.scraping import probes
from tests.site import gated, until


@pytest.fixture
def bo(lab):
    yield lab.as_user(lab.bo)
    lab.site.clear()


def test_a_job_has_its_users_identity_and_nothing_of_roots(lab, bo):
    script = "cat /proc/self/status; echo $HOME $USER $LOGNAME > /dev/stdout; ls /proc/$$/fd; touch made"
    lines = bo.dibs("run", "--", "sh", "-c", script).stdout.splitlines()
    status = {key: value.split() for key, _, value in (line.partition(":") for line in lines)}
    uid, gid = bo.account.pw_uid, bo.account.pw_gid
    assert (status["Uid"], status["Gid"]) == ([str(uid)] * 4, [str(gid)] * 4)
    assert set(map(int, status["Groups"])) == {gid, grp.getgrnam(lab.unix_group).gr_gid}
    assert [int(status[name][0], 16) for name in ("CapPrm", "CapEff", "CapAmb")] == [0, 0, 0]
    assert lines[-4:] == [f"{bo.work} {bo.name} {bo.name}", "0", "1", "2"]
    assert (bo.work / "made").owner() == bo.name


def test_work_that_root_submits_for_a_user_is_theirs(lab, bo):
    result = lab.site.dibs("run", "--as", bo.name, "--", "sh", "-c", "id -un; echo $HOME $USER")
    assert result.stdout == f"{bo.name}\n{bo.work} {bo.name}\n"


def test_the_server_is_not_root_and_owns_nothing(lab):
    server = psutil.Process(lab.site.client.server()["pid"])
    assert 0 not in (*server.uids(), *server.gids())
    assert {path.lstat().st_uid for path in (lab.site.home, *lab.site.home.rglob("*"))} == {0}


def test_the_server_can_still_import_what_it_needs_late(lab):
    (lab.site.work / "typo.yaml").write_text("scheduling: {order: fifi}")
    assert "fifo" in lab.site.refusal("policy", "apply", "typo.yaml")
    assert "Did you mean" in lab.site.refusal("submit", "--as", lab.bo, "--pool", "defualt", "--", "true")
    with closing(Connection(f"unix:{lab.site.home}/socket", None, Home(lab.site.home), start_server=False)) as api:
        assert "/api/v1/jobs" in api.request("GET", "/openapi.json").json()["paths"]


def test_a_users_environment_is_in_force_in_no_root_process_and_shown_to_nobody(lab, bo):
    job = bo.submit(gated("env"), environment={"PATH": os.defpath, "BASH_ENV": "/mine", "SECRET": "swordfish"})
    command = psutil.Process(bo.started("env"))
    shim = command.parent()
    assert command.environ()["BASH_ENV"] == "/mine"
    assert shim.uids().real == 0
    assert not {"BASH_ENV", "SECRET"} & set(shim.environ())
    seen = lab.as_user(lab.ada).shell(f"cd /proc; cat {shim.pid}/cmdline {shim.pid}/environ {command.pid}/environ")
    assert "shim.sh" in seen.stdout
    assert "swordfish" not in seen.stdout
    assert bo.state(job) == "running"


def test_users_can_read_nothing_in_the_home(lab, bo):
    bo.dibs("run", "--", "echo", "private")
    paths = [lab.site.home, *(path for path in lab.site.home.rglob("*") if path.name != "socket")]
    assert any(path.name == "log.0" for path in paths)
    script = "; ".join(f"[ -r {path} -o -w {path} ] && echo {path}" for path in paths)
    assert lab.as_user(lab.ada).shell(script).stdout == ""


def test_a_job_can_touch_neither_its_shim_nor_the_spool(bo):
    script = "kill -KILL $PPID; echo exited 0 > /proc/$PPID/fd/3; cat attempt.1; exit 7"
    output = bo.dibs("run", "--", "sh", "-c", script, status=7).stdout
    assert ("not permitted" in output, "Permission denied" in output) == (True, True)
    assert bo.output(bo.client.submit(["pwd", "-P"], directory="/proc/self/cwd")["id"]) == "/\n"


def test_a_program_is_checked_as_its_user(lab, bo):
    adas = lab.as_user(lab.ada).work
    (adas / "inner").mkdir()
    shutil.copy("/bin/true", adas)
    as_bo = ("submit", "--as", bo.name, "--")
    assert f"{adas} is closed to the job's user" in lab.site.refusal(*as_bo, "true", cwd=adas)
    assert f"is in {adas}, which the job's user may not" in lab.site.refusal(*as_bo, "true", cwd=adas / "inner")
    assert f"is in {adas}, which the job's user may not" in lab.site.refusal(*as_bo, adas / "true")
    (link := lab.folder / "link").symlink_to(adas / "true")
    assert f"is in {adas}, which the job's user may not" in lab.site.refusal(*as_bo, link)
    assert "use --as USER" in lab.site.refusal("submit", "--", "true")
    assert "no Unix account" in lab.site.refusal("submit", "--as", f"{bo.name}-not", "--", "true")


def test_a_directory_that_is_closed_after_the_check_is_not_entered_with_roots_help(lab, bo):
    folder = lab.folder / "closing"
    folder.mkdir()
    first = bo.submit(gated("first"))
    second = bo.client.submit(["true"], directory=folder, after=first)["id"]
    folder.chmod(0o700)
    bo.release("first")
    assert bo.output(second) == f"dibs: cannot enter the directory {folder}\n"


def test_a_users_job_can_be_suspended_and_cancelled(bo):
    job = bo.submit(gated("steered"))
    bo.started("steered")
    bo.dibs("suspend", job)
    bo.dibs("cancel", job)
    assert bo.client.wait(job)["exit_code"] == 143


def test_jobs_outlive_the_launcher_and_the_server_which_comes_back_shared(lab, bo):
    site = lab.site
    job = bo.submit(gated("long", then="echo still heard; exit 5"))
    bo.started("long")
    (standby,) = psutil.Process(site.client.server()["pid"]).children()
    (launcher,) = until(lambda: len(found := standby.children()) == 1 and found, "the check of the program to exit")
    launcher.kill()
    until(lambda: [step["kind"] for step in site.client.events(job)][-2:] == ["unknown", "found"])
    site.kill_server()
    standby.wait(60)

    assert "is down. Ask root" in bo.refusal("ls")
    assert "only root can start" in bo.refusal("server", "start")
    assert "Started the shared server" in site.dibs("ls").stderr
    bo.release("long")
    assert (bo.output(job), bo.client.job(job)["exit_code"]) == ("still heard\n", 5)
    assert bo.dibs("run", "--", "id", "-un").stdout == f"{bo.name}\n"


def test_a_server_that_has_lost_its_standby_says_what_to_do(lab, bo):
    (standby,) = psutil.Process(lab.site.client.server()["pid"]).children()
    url = lab.site.client.server()["url"]
    assert probes(url) == [200, 200]
    standby.kill()
    until(lambda: probes(url) == [200, 503], "it to be alive and not ready")
    assert "stop and start the server" in bo.refusal("submit", "--", "true")
    lab.restart()
    bo.dibs("run", "--", "true")


@pytest.mark.slow
def test_a_personal_home_becomes_shared_and_stays_so(lab, fresh):
    old = fresh.start().submit(["echo", "from before"])
    fresh.client.wait(old)
    fresh.dibs("server", "stop")
    assert "keeps other users out" in fresh.dibs("server", "start", "--shared").stderr
    assert fresh.output(old) == "from before\n"
    fresh.dibs("server", "stop")
    assert "so the server is too" in fresh.dibs("server", "start").stderr
    assert fresh.dibs("run", "--as", lab.cy, "--", "id", "-un", cwd="/").stdout == f"{lab.cy}\n"


def test_root_shares_no_home_that_is_not_its_own(lab, tmp_path):
    theirs, everyones = tmp_path / "theirs", tmp_path / "everyones"
    for folder in (theirs, everyones / "file"):
        folder.mkdir(parents=True)
    shutil.chown(theirs, lab.dee)
    everyones.chmod(0o1777)
    assert "must be root's alone" in lab.site.refusal("server", "run", "--shared", env={"DIBS_HOME": str(theirs)})
    assert "everyone's files" in lab.site.refusal("server", "start", "--shared", env={"DIBS_HOME": str(everyones)})
    assert (list(theirs.iterdir()), everyones.stat().st_mode & 0o7777) == ([], 0o1777)


def test_an_ordinary_user_who_asks_to_share_is_warned_and_runs_only_their_own(lab):
    dee = lab.as_user(lab.dee)
    own = {"DIBS_HOME": str(dee.work / "own")}
    started = dee.dibs("server", "start", "--shared", env=own)
    try:
        assert "will run only your own" in started.stderr
        assert dee.dibs("run", "--", "id", "-un", env=own).stdout == f"{dee.name}\n"
        assert f"can run work as {lab.bo}" in dee.refusal("submit", "--as", lab.bo, "--", "true", env=own)
    finally:
        dee.dibs("server", "stop", env=own)
