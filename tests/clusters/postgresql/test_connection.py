"""A database that is away, silent or set up wrongly."""

import traceback

import pytest
from sqlalchemy import func, select, text

from dibs.core.reasons import Refusal
from dibs.store.database import Unreachable
from dibs.store.postgresql.database import PostgreSQL
from dibs.store.store import Store
from tests.clusters.postgresql.servers import sql
from tests.store.writing import note, notes, write


def test_calls_raise_while_the_database_is_away_and_work_once_it_is_back(postgresql, url, store, join):
    other = join("other")
    write(store, note("before"))
    postgresql.stop()
    try:
        write(store)  # With nothing to write, it does not notice.
        for call in (lambda: write(store, note("lost")), store.last_number, other.members, lambda: Store(url)):
            with pytest.raises(Unreachable, match=r"postgresql://dibs@127\.0\.0\.1:\d+/site\d+ cannot be reached"):
                call()
        with pytest.raises(Unreachable):
            other.beat(may_lead=True)
    finally:
        postgresql.start()

    write(store, note("after"))
    assert notes(store) == ["before", "after"]
    assert other.beat(may_lead=False).epoch == 1


def test_a_silent_database_is_given_up_on_and_that_session_is_ended_before_the_next_begins(url, closed_later):
    database = closed_later(PostgreSQL(url, patience=1))
    pid = database.read(select(func.pg_backend_pid().label("pid")), {})[0]["pid"]
    with pytest.raises(Unreachable, match="silent for 1 seconds"):
        database.read(select(func.pg_sleep(600)), {})

    held = text("SELECT FROM pg_locks WHERE pid = :pid AND locktype = 'advisory'")
    assert database.read(held, {"pid": pid}) == []


def test_commits_are_synced_whatever_the_databases_setting(url, closed_later):
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    store = closed_later(Store(url.replace("postgresql:", "postgres:")))

    assert store.read(text("SHOW synchronous_commit")) == [{"synchronous_commit": "on"}]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://dibs:hunter2@{address}",
        "postgresql://dibs@{address}?password=hunter2",
        "postgresql://dibs:hunter2@{address}?no_such_option=1",
        "postgresql://dibs:hunter2%zz@{address}",
        "postgresql://dibs:a@hunter2@{address}",
        "postgresql://dibs:hunter2/a@{address}",
        "mysql://dibs:hunter2@{address}",
    ],
)
def test_no_error_shows_the_password(postgresql, form):
    with pytest.raises((Refusal, Unreachable), match=r"URL cannot be read|password authentication failed") as raised:
        Store(form.format(address=postgresql.superuser_url.partition("@")[2]))

    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_database_that_will_not_do_is_refused_with_the_reason(postgresql, url):
    with pytest.raises(Refusal, match="encoded in LATIN1"):
        Store(postgresql.new_database("ENCODING 'LATIN1' LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0"))
    sql(url, "CREATE TABLE jobs (theirs text)")
    with pytest.raises(Refusal, match=r'"jobs" already exists\. It has been left as it is'):
        Store(url)
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("jobs",)]
