from contextlib import closing

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from dibs.core.reasons import Refusal
from dibs.store import database
from dibs.store.schema import metadata
from dibs.store.store import Store, open_database


def shape_of(connection):
    inspector = inspect(connection)

    def indexes(table):
        return [
            each | {"dialect_options": list(map(str, each["dialect_options"].values()))}
            for each in inspector.get_indexes(table)
        ]

    return {
        table: [
            [column | {"type": repr(column["type"])} for column in inspector.get_columns(table)],
            inspector.get_pk_constraint(table),
            inspector.get_foreign_keys(table),
            inspector.get_check_constraints(table),
            inspector.get_unique_constraints(table),
            indexes(table),
        ]
        for table in set(inspector.get_table_names()) - {"alembic_version"}
    }


def test_the_migrations_lead_to_the_schema(location):
    with closing(open_database(location)) as opened, opened.transaction() as connection:
        migrated = shape_of(connection)
        metadata.drop_all(connection)
        metadata.create_all(connection)
        assert migrated == shape_of(connection)
    assert ScriptDirectory(database.MIGRATIONS).get_current_head() == database.REVISION


def test_state_from_a_newer_release_is_refused(location):
    with closing(open_database(location)) as opened, opened.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refusal, match="newer release"):
        Store(location)
