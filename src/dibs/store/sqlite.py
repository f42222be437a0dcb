"""A site in one file. The lock on its home keeps a second server out, so it needs no fence."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Executable, NullPool, create_engine, event
from sqlalchemy.exc import DatabaseError, DBAPIError

from dibs.core.reasons import Refusal
from dibs.store.database import Chunk, Database, migrate
from dibs.store.prepared import prepared

SIDE_FILES = ("-wal", "-shm")


class SQLite(Database):
    def __init__(self, path: Path, *, only_to_read: str | None = None) -> None:
        """`only_to_read` has parameters for SQLite's URI. Without it, the file is made or migrated as needed."""
        self.name, self._is_examined = str(path), only_to_read is not None
        if only_to_read is not None:
            self._connect(f"{path.absolute().as_uri()}?mode=ro&{only_to_read}", ())
            return
        if not path.exists():
            path.touch(mode=0o600)  # It holds job environments. SQLite gives its side files the same mode.
        try:
            self._connect(path.absolute().as_uri(), ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"))
            with self.transaction() as connection:
                migrate(connection, self.name)
        except DatabaseError as error:
            raise Refusal("unavailable", f"{path} cannot be opened: {error.orig}.") from None

    def _connect(self, uri: str, pragmas: Sequence[str]) -> None:
        def open_driver() -> sqlite3.Connection:
            # With an isolation level, the driver would run a migration's DDL outside the transaction.
            self._driver = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
            for pragma in pragmas:
                self._driver.execute(f"PRAGMA {pragma}")
            return self._driver

        engine = create_engine("sqlite://", creator=open_driver, poolclass=NullPool, hide_parameters=True)
        event.listen(engine, "begin", self._begin)
        self._connection = engine.connect()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._connection.begin():
            yield self._connection

    connected = transaction

    def read_tuples(self, query: Executable, parameters: Mapping[str, Any]) -> Sequence[Any]:
        """Damage to a large site's past shows only here."""
        try:
            return super().read_tuples(query, parameters)
        except DatabaseError as error:
            if self._is_examined or getattr(error.orig, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_CORRUPT:
                raise
            message = f"{self.name} is damaged where that is kept. Stop the server, and `dibs restore` a backup."
            raise Refusal("unavailable", message) from None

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

    def _begin(self, _: Connection) -> None:
        if not self._driver.in_transaction:
            self._driver.execute("BEGIN")
