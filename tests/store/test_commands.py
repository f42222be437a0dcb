"""`dibs backup` and `dibs restore`, as far as they go without PostgreSQL."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest

from dibs.core.reasons import Refusal
from dibs.home import Home
from dibs.server.recovery.checking import claim_home, get_ready
from dibs.store.store import Store
from tests.site import gated, is_alive


def states(site):
    return {job["id"]: job["state"] for job in site.json("ls", "--all")}


@pytest.mark.slow
def test_a_restore_goes_back_and_nothing_from_later_is_in_the_way(fresh):
    site = fresh.start("--cpu", "4", "--memory", "8Gi")
    (site.work / "word").write_text("first\n")
    done, waiting = site.submit(["cat", "word"]), site.submit(["cat", "word"], suspended=True)
    running = site.submit(gated("known", then="echo adopted"))
    known = site.started("known")
    site.client.wait(done)
    backup = site.dibs("backup").stdout.strip()

    (site.work / "word").write_text("second\n")
    site.client.retry(done), site.client.resume(waiting)
    site.client.wait(done), site.client.wait(waiting)
    later, never_ran = site.submit(gated("later")), site.submit(["true"], suspended=True)
    unknown = site.started("later")
    assert "dibs server stop" in site.refusal("restore", backup)
    site.dibs("server", "stop")
    before = (site.home / "dibs.db").read_bytes()
    assert f"are running: {later}. Let them end" in site.refusal("restore", backup)
    assert is_alive(unknown)

    result = site.dibs("restore", backup, "--force", "--json")

    restored = json.loads(result.stdout)
    assert f"may run again: {done} and {waiting}." in result.stderr
    assert (restored["stopped"], restored["forgotten"]) == ([later], [done, waiting])
    assert (is_alive(known), is_alive(unknown)) == (True, False)
    replaced = Path(restored["replaced"])
    assert (replaced / "dibs.db").read_bytes() == before
    assert (replaced / f"spool/jobs/{waiting}/log.0").read_text() == "second\n"
    assert states(site) == {done: "succeeded", waiting: "suspended", running: "running"}
    assert "restored to a time before it" in site.refusal("show", never_ran)
    assert site.submit(["true"]) == restored["next_id"] == str(int(never_ran) + 1)
    (site.work / "word").write_text("third\n")
    site.client.retry(done), site.client.resume(waiting), site.release("known")
    assert [site.output(job) for job in (done, waiting, running)] == ["first\nsecond\nthird\n", "third\n", "adopted\n"]
    assert site.lines("known.started") == [str(known)]


def restore(site, *arguments):
    site.dibs("server", "stop")
    return site.json("restore", *arguments)


@pytest.mark.slow
def test_a_sites_output_and_outcomes_come_back_with_it_and_are_never_another_sites(fresh):
    site = fresh.start("--cpu", "4", "--memory", "8Gi")
    done, running = site.submit(["echo", "ours"]), site.submit(gated("once", then="echo late"))
    waiting = site.submit(["echo", "since"], suspended=True)
    site.started("once"), site.client.wait(done)
    ours = site.dibs("backup").stdout.strip()
    site.release("once"), site.client.resume(waiting)
    site.client.wait(running), site.client.wait(waiting)

    whole = Path(restore(site, ours)["replaced"], "dibs.db")
    site.json("restore", "--empty")
    site.start()
    other = site.submit(["echo", "theirs"])
    assert site.output(other) == "theirs\n"
    theirs = site.dibs("backup").stdout.strip()

    assert restore(site, whole)["forgotten"] == []
    assert states(site) == dict.fromkeys([done, running, waiting], "succeeded")
    assert [site.output(job) for job in (done, running, waiting)] == ["ours\n", "late\n", "since\n"]

    site.dibs("server", "stop")
    (site.home / "dibs.db").write_bytes(b"")
    site.json("restore", theirs)
    assert [folder.name for folder in (site.home / "spool/jobs").iterdir()] == [other]
    site.json("restore", ours)
    site.dibs("wait", running)
    assert (site.output(running), len(site.lines("once.started"))) == ("late\n", 1)
    assert site.state(waiting) == "suspended"


@pytest.mark.slow
def test_going_back_and_then_forward_shows_each_run_under_its_own_site_alone(fresh):
    site = fresh.start("--cpu", "4", "--memory", "8Gi")
    job = site.submit(["cat", "word"], suspended=True)
    older = site.dibs("backup").stdout.strip()

    def run_with(word):
        (site.work / "word").write_text(word)
        site.dibs("resume", job)
        assert site.output(job) == word
        return site.dibs("backup").stdout.strip()

    first = run_with("first")
    restore(site, older)
    second = run_with("second")
    for backup, word in (first, "first"), (second, "second"):
        restore(site, backup)
        assert site.dibs("logs", job).stdout == word

    restore(site, "--empty")
    site.dibs("run", "--", "true")
    site.dibs("server", "stop")
    with closing(Store(Path(second))) as store, pytest.raises(Refusal, match="has the jobs of another site"):
        claim_home(Home(site.home), store)


def test_only_the_oldest_backups_are_removed(fresh):
    assert "no " + str(fresh.home / "dibs.db") in fresh.refusal("backup", ".")
    (home := Home(fresh.home)).create()
    get_ready(home)
    names = ["dibs-20010101T000000.000Z.db", "dibs-20020101T000000.000Z.db", "dibs-notes.db"]
    for name in names:
        (fresh.work / name).touch()
    for draft in ".dibs-draft-killed", ".dibs-draft-busy":
        (fresh.work / draft).mkdir()
    os.utime(fresh.work / ".dibs-draft-killed", (0, 0))

    made = fresh.json("backup", ".", "--keep", "2")

    assert made["removed"] == [str(fresh.work / names[0])]
    assert {path.name for path in fresh.work.iterdir()} == {*names[1:], ".dibs-draft-busy", Path(made["path"]).name}
    assert fresh.dibs("backup", "site.db").stdout == f"{fresh.work / 'site.db'}\n"
    assert "is there already" in fresh.refusal("backup", "site.db")
    assert "standard output" in fresh.refusal("backup", "-")
    said = fresh.dibs("restore", "site.db", env={"DIBS_URL": "unix:/nowhere"}).stderr
    assert "does not use DIBS_URL" in said
    assert "such as --shared" in said
    home.database.unlink()  # No server has run, and none need be started to clear up.
