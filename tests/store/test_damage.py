"""State that is damaged, or from a newer release, is named and left as it is."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from dibs.client.personal import has_crashed
from dibs.core.reasons import Refusal
from dibs.home import Home
from dibs.server.recovery.checking import check_before_a_backup, get_ready
from dibs.server.recovery.restoring import restore
from dibs.store.store import Store
from dibs.store.tables import deliveries
from dibs.store.upkeep import examining
from dibs.store.upkeep.backups import back_up, next_in
from tests.site import gated, is_alive
from tests.store.test_retention import Lab
from tests.store.writing import write

ACCEPTED, FRAME = 100, 24 + 4096
DATABASE, LOG, INDEX = "dibs.db", "dibs.db-wal", "dibs.db-shm"


def make_homes(folder, commits=20, **options):
    """One site, as a stop leaves it and as a crash does. After some 70 commits, the log begins again."""
    get_ready(stopped := _new_home(folder / "stopped"))
    with closing(Store(stopped.database)) as store:
        lab = Lab(store)
        store.signing_key("replicas")  # As a server does at its first start.
        for _ in range(commits):
            for _ in range(ACCEPTED // commits):
                lab.submit(**options)
            lab.commit()
        shutil.copytree(stopped.path, folder / "crashed")
    return folder


def _new_home(path):
    (home := Home(path)).create()
    return home


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    young = {name: make_homes(tmp_path_factory.mktemp(name)) for name in ("ours", "theirs")}
    return young | {"older": make_homes(tmp_path_factory.mktemp("older"), commits=ACCEPTED, tasks=range(2))}


@pytest.fixture
def copy_of(sites, tmp_path):
    return lambda kind: Home(shutil.copytree(sites["ours"] / kind, tmp_path / "home"))


def contents(home):
    return {path.name: path.read_bytes() for path in home.path.glob("dibs.db*")}


def edit(name, change):
    return lambda home, _: (home.path / name).write_bytes(change((home.path / name).read_bytes()))


def zeros(name, start):
    """8 KiB of them."""
    return edit(name, lambda data: data[:start] + bytes(8192) + data[start:][8192:])


def remove(name):
    return lambda home, _: (home.path / name).unlink()


def sql(statement):
    def run(home, _):
        with closing(sqlite3.connect(home.database)) as connection, connection:
            connection.execute(statement)

    return run


def both(*harms):
    return lambda *given: [harm(*given) for harm in harms]


def log_of(whose):
    return lambda home, sites: shutil.copy(sites[whose] / "crashed" / LOG, home.path)


def as_a_backup(home, _):
    back_up(home.database, backup := home.path / "backup.db")
    backup.replace(home.database)


HARMS = {
    "cut in half": ("stopped", edit(DATABASE, lambda data: data[: len(data) // 2]), f"{DATABASE} is damaged"),
    "cut within its last page": ("stopped", edit(DATABASE, lambda data: data[:-100]), "middle of a page"),
    "zeros near its end": ("stopped", zeros(DATABASE, -10_000), f"{DATABASE} is damaged"),
    "zeros over its start": ("crashed", zeros(DATABASE, 0), f"{DATABASE} is not a database"),
    "notes": ("stopped", edit(DATABASE, lambda _: b"notes " * 1000), f"{DATABASE} is not a database"),
    "emptied": ("stopped", edit(DATABASE, lambda _: b""), f"{DATABASE} is empty"),
    "emptied beside its log": ("crashed", edit(DATABASE, lambda _: b""), f"{DATABASE} is empty"),
    "gone from beside its log": ("crashed", remove(DATABASE), f"{DATABASE} is missing"),
    "another program's": ("stopped", sql("DROP TABLE alembic_version"), "holds no site"),
    "a table gone": ("stopped", sql("DROP TABLE tokens"), "no such table: tokens"),
    "a job in no known state": ("stopped", sql("UPDATE jobs SET state = 'x' WHERE number = 7"), "has a row"),
    "a command that is not JSON": ("stopped", sql("UPDATE submissions SET command = '[\"tr'"), "has a row"),
    "an environment that is not text": (
        "stopped",
        sql("UPDATE environments SET variables = CAST(x'68756e74657232ff' AS TEXT)"),
        f"{DATABASE} is damaged(?!.*hunter2)",
    ),
    "a policy that is none": ("stopped", sql("INSERT INTO policies VALUES (1, 'x: [', 0, '', '', '[]')"), "a policy"),
    "zeros over the log's start": ("crashed", zeros(LOG, 0), f"{LOG} is damaged"),
    "zeros in the log's last commit": ("crashed", zeros(LOG, -9000), f"{LOG} is damaged"),
    "zeros in a log with no index": ("crashed", both(zeros(LOG, -50 * FRAME), remove(INDEX)), f"{LOG} is damaged"),
    "a log cut short": ("crashed", edit(LOG, lambda data: data[: -20 * FRAME]), f"{LOG} is damaged"),
    "a log gone": ("crashed", remove(LOG), f"{LOG} is damaged"),
    "another site's log": ("stopped", log_of("theirs"), f"{LOG} does not fit"),
    "an older site's log": ("stopped", log_of("older"), f"{LOG} does not fit"),
    "a log beside a backup": ("stopped", both(as_a_backup, log_of("ours")), f"{LOG} does not fit"),
}


@pytest.mark.parametrize(("kind", "harm", "words"), HARMS.values(), ids=HARMS)
def test_damage_is_named_and_left_and_each_way_out_works(sites, copy_of, kind, harm, words):
    harm(home := copy_of(kind), sites)
    before = contents(home)

    with pytest.raises(Refusal, match=words) as refusal:
        get_ready(home)

    assert contents(home) == before
    may_go_on = f"dibs restore {home.database}" in refusal.value.reason.message
    assert may_go_on == words.startswith(LOG)
    replaced = restore(home, home.database if may_go_on else None, may_stop_jobs=False).replaced
    assert contents(Home(replaced)) == before
    get_ready(home)
    with closing(Store(home.database)) as store:
        assert bool(store.unfinished()) == (may_go_on and store.last_number() > 0)


def torn(home, _):
    """Frames of a commit that never finished: the last is there, and one before it is not."""
    log = (home.path / LOG).read_bytes()
    (home.path / LOG).write_bytes(log + bytes(FRAME) + log[-FRAME:] + log[-FRAME:-100])


CRASHES = {"a kill": both(), "a power cut": remove(INDEX), "a torn commit": both(torn, remove(INDEX))}


@pytest.mark.parametrize("crash", CRASHES.values(), ids=CRASHES)
def test_what_a_crash_leaves_is_not_damage(sites, copy_of, crash):
    crash(home := copy_of("crashed"), sites)
    get_ready(home)
    with closing(Store(home.database)) as store:
        assert len(store.unfinished()) == ACCEPTED


def test_a_kill_between_the_log_s_header_and_its_first_frame_is_not_damage(copy_of, tmp_path):
    live = copy_of("stopped")
    with closing(Store(live.database)) as store:
        killed = Home(shutil.copytree(live.path, tmp_path / "killed"))
        store.signing_key("anything")
        (killed.path / LOG).write_bytes((live.path / LOG).read_bytes()[:32])
    assert len(get_ready(killed)) == ACCEPTED


def test_a_backup_that_begins_during_the_check_keeps_its_index(copy_of):
    home = copy_of("stopped")
    with closing(sqlite3.connect(home.database)) as backup:
        with examining.reading(home.database):
            backup.execute("SELECT * FROM jobs").fetchall()
        assert (home.path / INDEX).exists()


def test_a_crash_just_after_a_webhook_s_secret_was_changed_is_not_damage(copy_of, tmp_path):
    live = copy_of("stopped")
    with closing(Store(live.database)) as store:
        deliveries.secret(store, "ada", "receiver")
    with closing(Store(live.database)) as store:
        write(store, deliveries.forgetting_secret("ada", "receiver"))
        crashed = Home(shutil.copytree(live.path, tmp_path / "crashed"))
    assert len(get_ready(crashed)) == ACCEPTED


def test_in_a_large_site_every_page_of_unfinished_jobs_is_still_read(copy_of, monkeypatch):
    monkeypatch.setattr(examining, "COMPARED_UP_TO", 0)
    monkeypatch.setattr(examining, "READ_UP_TO", 0)
    get_ready(home := copy_of("stopped"))
    zeros(DATABASE, home.database.read_bytes().rindex(b"adajob") // 4096 * 4096)(home, None)
    with pytest.raises(Refusal, match="is damaged"):
        get_ready(home)
    with closing(Store(home.database)) as store, pytest.raises(Refusal, match=f"{home.database} is damaged where"):
        store.unfinished()


def test_damage_never_becomes_a_backup(sites, copy_of):
    home = copy_of("crashed")
    sql("UPDATE jobs SET state = 'x'")(home, None)
    with pytest.raises(Refusal, match=f"No backup was made, since {home.database} has a row"):
        back_up(home.database, home.backups / "site.db")
    assert list(home.backups.iterdir()) == []

    log_of("ours")(home, sites), zeros(LOG, 0)(home, None)
    with pytest.raises(Refusal, match=f"{LOG} is damaged"):
        check_before_a_backup(home)


def test_a_newer_release_s_site_is_left_as_it_is_with_its_log(copy_of, tmp_path):
    live = copy_of("stopped")
    with closing(sqlite3.connect(live.database, isolation_level=None)) as connection:
        connection.executescript("UPDATE alembic_version SET version_num = '0999'; DROP TABLE signing_keys")
        home = Home(shutil.copytree(live.path, tmp_path / "crashed"))
    before = contents(home)

    for action in (lambda: get_ready(home), lambda: restore(home, home.database, may_stop_jobs=True)):
        with pytest.raises(Refusal, match=f"{home.database} was written by a newer release"):
            action()
        assert contents(home) == before


def with_a_log(home, job):
    (folder := home.spool / "jobs" / job).mkdir(parents=True)
    (folder / "attempt.1").write_text("exited 0\n")
    (folder / "log.0").write_text("printed")
    return folder


def test_an_old_copy_put_there_by_hand_is_refused_until_it_is_restored(copy_of):
    with_a_log(home := copy_of("stopped"), "105")
    back_up(home.database, backup := next_in(home.backups))

    with pytest.raises(Refusal, match=f"{home.database} lacks job 105") as refusal:
        get_ready(home)

    assert all(f"dibs restore {file}\n" in refusal.value.reason.message for file in (backup, home.database))
    assert restore(home, home.database, may_stop_jobs=False).next_id == 106
    assert len(get_ready(home)) == ACCEPTED


def test_a_damaged_backup_replaces_nothing(copy_of, tmp_path):
    before = contents(home := copy_of("stopped"))
    (cut := tmp_path / "cut.db").write_bytes(before[DATABASE][:-8192])
    with pytest.raises(Refusal, match=f"{cut} is damaged"):
        restore(home, cut, may_stop_jobs=True)
    assert contents(home) == before


@pytest.mark.parametrize("had_crashed", [False, True])
def test_a_refused_restore_is_not_taken_for_a_crash_by_commands_that_wait(copy_of, tmp_path, had_crashed):
    (home := copy_of("stopped")).server_lock.write_text("process 1\n" if had_crashed else "")
    (empty := tmp_path / "empty.db").touch()
    with pytest.raises(Refusal, match="is empty"):
        restore(home, empty, may_stop_jobs=False)
    assert has_crashed(home) == had_crashed


def test_a_backup_inherits_the_logs_of_its_own_site_and_no_other(copy_of, tmp_path):
    get_ready(home := _new_home(tmp_path / "one job"))
    with closing(Store(home.database)) as store:
        (lab := Lab(store)).submit()
        lab.run()
    back_up(home.database, backup := tmp_path / "site.db")

    for where, is_kept in (home, True), (copy_of("stopped"), False):
        with closing(Store(where.database)) as store:
            where.site_id.write_text(store.site_id())  # As a server does when it starts.
        log = with_a_log(where, "1")
        restore(where, backup, may_stop_jobs=False)
        assert log.exists() == is_kept


@pytest.mark.slow
def test_a_first_command_is_told_the_way_out(fresh):
    fresh.start().submit(gated("job"))
    pid = fresh.started("job")
    fresh.dibs("server", "stop")
    zeros(DATABASE, 20_000)(home := Home(fresh.home), None)
    before = contents(home)

    said = fresh.refusal("ls")

    assert f"{home.database} is damaged" in said
    assert "With no backup, to begin again: dibs restore --empty" in said
    assert (contents(home), is_alive(pid)) == (before, True)
    fresh.dibs("restore", "--empty", "--force")
    assert not is_alive(pid)
    assert fresh.dibs("submit", "--", "true").stdout == "2\n"
