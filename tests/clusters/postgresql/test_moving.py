"""`dibs database move`, and the way back."""

import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from dibs.client import Client
from dibs.core.reasons import Refusal
from dibs.home import Home
from dibs.store.schema import metadata
from dibs.store.store import Store
from dibs.store.upkeep.backups import back_up
from dibs.store.upkeep.moving import move
from tests.clusters.postgresql.servers import sql
from tests.site import gated
from tests.store.writing import note, notes, write


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    with closing(Store(home.database)) as store:
        write(store, *(note(f"\0{number}", odd="\udcff") for number in range(2500)))
    return home


def test_a_site_moves_with_its_jobs_running_and_comes_back_from_a_backup(postgresql, url, fresh):
    fresh.start()
    token = fresh.dibs("token", "create").stdout.strip()
    job = fresh.submit(gated("job", then="echo done"))
    pid = fresh.started("job")
    assert "dibs server stop" in fresh.refusal("database", "move", url)
    fresh.dibs("server", "stop")

    moved = fresh.dibs("database", "move", "--json", env={"DIBS_DATABASE": url})
    assert postgresql.password not in moved.stdout + moved.stderr
    assert stat.S_IMODE((fresh.home / "database-url").stat().st_mode) == 0o600
    assert not (fresh.home / "dibs.db").exists()
    fresh.start(policy=None)
    try:
        with closing(Client(fresh.client.server()["url"], token=token)) as visitor:
            assert visitor.job(job)["state"] == "running"
        fresh.release("job")
        assert (fresh.output(job), fresh.lines("job.started")) == ("done\n", [str(pid)])
        later = fresh.submit(["echo", "later"])
        assert fresh.output(later) == "later\n"
        assert sql(url, "SELECT count(*) FROM jobs WHERE state = 'succeeded'") == [(2,)]
        backup = fresh.json("backup", "backups")["path"]
        lost = fresh.submit(["true"], suspended=True)
        (elsewhere := fresh.work / "another home").mkdir()
        shutil.copy(fresh.home / "database-url", elsewhere)
        assert "is in use by" in fresh.refusal("restore", backup, env={"DIBS_HOME": str(elsewhere)})
    finally:
        fresh.release("job")
        fresh.dibs("server", "stop")

    assert "Unset it" in fresh.refusal("restore", backup, env={"DIBS_DATABASE": url})
    assert "dibs database move" in fresh.dibs("restore", backup).stderr
    assert sql(url, "SELECT count(*) FROM jobs") == [(3,)]
    assert {each["id"] for each in fresh.json("ls", "--all")} == {job, later}
    assert fresh.output(later) == "later\n"
    assert int(fresh.submit(["true"])) == int(lost) + 1


def test_a_backup_can_be_moved_again_and_the_fallback_is_whole(postgresql, url, home, closed_later):
    first = move(home, url)
    with pytest.raises(Refusal, match="in PostgreSQL already"):
        move(home, url)
    back_up(home.location(), home.database)
    with pytest.raises(Refusal, match="holds a site already"):
        move(home, url)
    expected = notes(closed_later(Store(first.fallback)))

    assert move(home, postgresql.new_database()).rows == first.rows
    assert home.location() != url
    assert notes(closed_later(Store(home.location()))) == expected == [f"\0{number}" for number in range(2500)]


def test_a_move_that_fails_leaves_both_sides_as_they_were(url, home):
    with closing(sqlite3.connect(home.database)) as connection, connection:
        connection.execute("INSERT INTO policy_readers VALUES ('ada', 1.5)")  # PostgreSQL would round it.

    with pytest.raises(Refusal, match="policy_readers did not arrive as it was sent"):
        move(home, url)

    assert sql(url, "SELECT FROM pg_tables WHERE schemaname = 'public'") == []
    assert home.location() == home.database
    assert home.database.exists()
    with pytest.raises(Refusal, match="holds no site"):
        back_up(url, home.path / "backups" / "site.db")
    assert list((home.path / "backups").iterdir()) == []


def test_a_newer_release_s_database_is_refused_and_left_as_it_is(url, fresh):
    Store(url).close()
    sql(url, "UPDATE alembic_version SET version_num = '0999'")

    for command in ("server", "start"), ("backup",):
        assert "was written by a newer release" in fresh.refusal(*command, env={"DIBS_DATABASE": url})

    assert [table for table in metadata.tables if sql(url, f"SELECT 1 FROM {table}")] == []
    assert sql(url, "SELECT version_num FROM alembic_version") == [("0999",)]
