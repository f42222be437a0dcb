"""`dibs database`, as far as it goes without PostgreSQL."""

import shutil
from contextlib import closing
from pathlib import Path

from tests.site import Site


def test_a_backup_of_a_running_site_can_be_put_back(fresh, tmp_path):
    fresh.start()
    job = fresh.submit(["true"])
    fresh.client.wait(job)
    backup = Path(fresh.dibs("database", "backup", "backups").stdout.strip())
    fresh.submit(["true"])

    (tmp_path / "again").mkdir()
    with closing(Site(tmp_path / "again")) as again:
        again.home.mkdir()
        shutil.copy(backup, again.home / "dibs.db")
        assert [(each["id"], each["state"]) for each in again.json("ls", "--all")] == [(job, "succeeded")]


def test_only_the_oldest_backups_are_removed(fresh):
    assert "no " + str(fresh.home / "dibs.db") in fresh.refusal("database", "backup", ".")
    fresh.start()
    names = ["dibs-20010101T000000.000Z.db", "dibs-20020101T000000.000Z.db", "dibs-notes.db"]
    for name in names:
        (fresh.work / name).touch()

    made = fresh.json("database", "backup", ".", "--keep", "2")

    assert made["removed"] == [str(fresh.work / names[0])]
    assert {path.name for path in fresh.work.iterdir()} == {*names[1:], Path(made["path"]).name}
