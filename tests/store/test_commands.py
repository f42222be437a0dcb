"""`dibs backup` and `dibs restore`, as far as they go without PostgreSQL."""

import shutil
from contextlib import closing
from pathlib import Path

from tests.site import Site, gated, is_alive


def states(site):
    return {job["id"]: job["state"] for job in site.json("ls", "--all")}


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

    restored = site.json("restore", backup, "--force")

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


def test_a_backup_takes_the_place_of_another_site_without_inheriting_its_logs(fresh, tmp_path):
    fresh.dibs("run", "--", "echo", "ours")
    fresh.dibs("backup", "site.db")
    backup = fresh.work / "site.db"
    assert "is there already" in fresh.refusal("backup", backup)

    (tmp_path / "other").mkdir()
    with closing(Site(tmp_path / "other")) as other:
        other.dibs("run", "--", "echo", "theirs")
        other.dibs("server", "stop")
        (cut := other.work / "cut.db").write_bytes(backup.read_bytes()[:-8192])
        assert f"{cut} is damaged" in other.refusal("restore", cut)
        assert not list(other.home.glob("replaced-*"))
        other.dibs("restore", backup)
        assert (other.json("show", "1")["command"], other.output("1")) == (["echo", "ours"], "")
    assert list(fresh.work.iterdir()) == [backup]


def test_an_old_copy_put_there_by_hand_is_refused_until_it_is_restored(fresh):
    backup = fresh.start().dibs("backup").stdout.strip()
    fresh.dibs("run", "--", "echo", "old")
    fresh.dibs("server", "stop")
    shutil.copy(backup, database := fresh.home / "dibs.db")

    said = fresh.refusal("ls")

    assert f"{database} lacks job 1" in said
    assert f"dibs restore {backup}\n" in said
    assert f"dibs restore {database}\n" in said
    fresh.dibs("restore", database)
    assert fresh.dibs("run", "--", "echo", "new").stdout == "new\n"


def test_only_the_oldest_backups_are_removed(fresh):
    assert "no " + str(fresh.home / "dibs.db") in fresh.refusal("backup", ".")
    fresh.start()
    names = ["dibs-20010101T000000.000Z.db", "dibs-20020101T000000.000Z.db", "dibs-notes.db"]
    for name in names:
        (fresh.work / name).touch()

    made = fresh.json("backup", ".", "--keep", "2")

    assert made["removed"] == [str(fresh.work / names[0])]
    assert {path.name for path in fresh.work.iterdir()} == {*names[1:], Path(made["path"]).name}
