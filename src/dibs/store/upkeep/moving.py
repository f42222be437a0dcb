"""Moving a home's site from SQLite to PostgreSQL."""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from dibs.core.reasons import Refusal
from dibs.home import Home, private
from dibs.store.database import migrate
from dibs.store.postgresql.database import PostgreSQL
from dibs.store.schema import metadata
from dibs.store.sqlite import SIDE_FILES, SQLite
from dibs.store.upkeep.backups import timestamp
from dibs.store.upkeep.copying import SITE_TABLES, copy
from dibs.store.upkeep.examining import Damaged, check_log, examine


class Move(NamedTuple):
    database: str  # Without its password.
    fallback: Path
    rows: dict[str, int]


def move(home: Home, url: str) -> Move:
    target = PostgreSQL(url)
    if not home.database.exists():
        why = "Its site is in PostgreSQL already." if home.database_url.exists() else "Is DIBS_HOME right?"
        raise Refusal("not_found", f"There is no {home.database} to move. {why}")
    with home.sole_use():
        try:
            check_log(home.database)
            examine(home.database, every_page=True)
        except Damaged as damage:
            raise Refusal("damaged_state", f"{damage}, so nothing was moved.") from None
        with closing(SQLite(home.database)) as source, closing(target):
            rows = _fill(target, source)
        # In this order, since a home with neither file would begin an empty site.
        with open(home.database_url, "w", opener=private) as remembered:
            os.fchmod(remembered.fileno(), 0o600)
            print(url, file=remembered, flush=True)
            os.fsync(remembered.fileno())
        return Move(target.name, _set_aside(home.database), rows)


def _fill(target: PostgreSQL, source: SQLite) -> dict[str, int]:
    with source.transaction() as old, target.changing_schema() as new:
        migrate(new, target.name)
        _claim(new, target.name)
        rows = copy(old, new)
        _get_ready(new)
    return rows


def _claim(connection: Connection, name: str) -> None:
    names = map(connection.dialect.identifier_preparer.format_table, metadata.sorted_tables)
    connection.exec_driver_sql("SET LOCAL lock_timeout = '10s'")
    _refuse_a_site(connection, name)  # Before locking, which would hold up its servers.
    connection.exec_driver_sql(f"LOCK {', '.join(names)} IN EXCLUSIVE MODE")
    _refuse_a_site(connection, name)


def _refuse_a_site(connection: Connection, name: str) -> None:
    if any(connection.execute(select(*(exists().select_from(table) for table in metadata.sorted_tables))).one()):
        raise Refusal("invalid", f"{name} holds a site already. Create an empty database to move this one to.")


def _get_ready(connection: Connection) -> None:
    """New rows are numbered after the copied ones, and the planner knows how large the tables are."""
    for table in SITE_TABLES:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(select(func.setval(sequence, func.max(column))))
        connection.exec_driver_sql(f"ANALYZE {connection.dialect.identifier_preparer.format_table(table)}")


def _set_aside(path: Path) -> Path:
    fallback = Path(f"{path}.moved-{timestamp()}")
    for ending in ("", *SIDE_FILES):
        if (part := Path(f"{path}{ending}")).exists():
            part.rename(f"{fallback}{ending}")
    return fallback
