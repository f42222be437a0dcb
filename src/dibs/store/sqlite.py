"""A site in one file. The lock on its home keeps a second server out, so it needs no fence."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from sqlalchemy import URL, Connection, Executable, create_engine, event
from sqlalchemy.exc import DatabaseError, DBAPIError

from dibs.core.reasons import Refusal
from dibs.store.database import Chunk, Database, migrate
from dibs.store.prepared import prepared

SIDE_FILES = ("-wal", "-shm")


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        path.touch(mode=0o600)  # It holds job environments. SQLite gives its side files the same mode.
        engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)
        event.listen(engine, "connect", _configure)
        event.listen(engine, "begin", self._begin)
        try:
            self._connection = engine.connect()
            self._driver = cast(sqlite3.Connection, self._connection.connection.driver_connection)
            with self.transaction() as connection:
                migrate(connection, self.name)
        except DatabaseError as error:
            message = f"{path} cannot be opened: {error.orig}. It has been left as it is."
            raise Refusal("damaged_state", message) from None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._connection.begin():
            yield self._connection

    connected = transaction

    def look_up(self, query: Executable, parameters: Mapping[str, Any]) -> Sequence[Sequence[Any]]:
        ready = prepared(query, tuple(parameters))
        assert ready is not None
        return self._driver.execute(ready.sql, ready.parameters(parameters)).fetchall()

    def write(self, chunks: Iterable[Chunk], epoch: int | None) -> None:
        """The driver begins and commits. SQLAlchemy joins in only for a statement that cannot be prepared."""
        driver, connection = self._driver, self._connection
        try:
            driver.execute("BEGIN")
            for statement, values in chunks:
                if ready := prepared(statement, tuple(values[0])):
                    driver.executemany(ready.sql, map(ready.parameters, values))
                else:
                    connection.execute(statement, values)
            driver.execute("COMMIT")
        except sqlite3.Error as error:
            raise DBAPIError.instance(None, None, error, sqlite3.Error) from None
        finally:  # After a commit, neither has anything to undo.
            connection.rollback()
            driver.rollback()

    def close(self) -> None:
        self._connection.close()
        self._connection.engine.dispose()

    def _begin(self, _: Connection) -> None:
        if not self._driver.in_transaction:
            self._driver.execute("BEGIN")


def _configure(driver: sqlite3.Connection, _: object) -> None:
    driver.isolation_level = None  # Left to itself, the driver runs a migration's DDL outside the transaction.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        driver.execute(f"PRAGMA {pragma}")
