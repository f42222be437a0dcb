import sqlite3
from contextlib import closing

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, inspect

from dibs.core.reasons import Refusal
from dibs.store import database, schema
from dibs.store.store import Store


def shape_of(path):
    engine = create_engine(f"sqlite:///{path}")
    inspector = inspect(engine)

    def indexes(table):
        return [
            each | {"dialect_options": str(*each["dialect_options"].values())} for each in inspector.get_indexes(table)
        ]

    shape = {
        table: [
            [column | {"type": str(column["type"])} for column in inspector.get_columns(table)],
            inspector.get_pk_constraint(table),
            inspector.get_foreign_keys(table),
            inspector.get_check_constraints(table),
            inspector.get_unique_constraints(table),
            indexes(table),
        ]
        for table in set(inspector.get_table_names()) - {"alembic_version"}
    }
    engine.dispose()
    return shape


def test_the_migrations_lead_to_the_schema(tmp_path):
    Store(tmp_path / "migrated.db").close()
    engine = create_engine(f"sqlite:///{tmp_path / 'fresh.db'}")
    schema.metadata.create_all(engine)
    engine.dispose()
    assert shape_of(tmp_path / "migrated.db") == shape_of(tmp_path / "fresh.db")
    assert ScriptDirectory(database.MIGRATIONS).get_current_head() == database.REVISION


def test_commits_are_fully_synced(tmp_path):
    with closing(database.connect(tmp_path / "dibs.db")) as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_state_from_a_newer_release_is_refused(tmp_path):
    Store(tmp_path / "dibs.db").close()
    with closing(sqlite3.connect(tmp_path / "dibs.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refusal, match="newer release"):
        Store(tmp_path / "dibs.db")


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "dibs.db"
    path.write_bytes(b"notes " * 1000)
    with pytest.raises(Refusal, match=r"dibs\.db cannot be opened"):
        Store(path)
    assert path.read_bytes() == b"notes " * 1000
