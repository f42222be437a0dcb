import sqlite3
from contextlib import closing

import pytest
from sqlalchemy.dialects import sqlite

from dibs.store.jobs.runs import measured_runs
from dibs.store.store import Store


@pytest.mark.parametrize("user", [None, "ada"])
def test_the_latest_runs_are_found_without_sorting_the_whole_period(tmp_path, monkeypatch, user):
    queries = []
    with closing(Store(tmp_path / "dibs.db")) as store:
        monkeypatch.setattr(store, "read", lambda query: queries.append(query) or [])
        measured_runs(store, range(30), user)
    sql = queries[0].compile(dialect=sqlite.dialect(), compile_kwargs={"literal_binds": True})
    with closing(sqlite3.connect(tmp_path / "dibs.db")) as connection:
        plan = [row[-1] for row in connection.execute(f"EXPLAIN QUERY PLAN {sql}")]
    assert "USE TEMP B-TREE FOR ORDER BY" not in plan
    assert not any("jobs_by_their_end" in step for step in plan)
