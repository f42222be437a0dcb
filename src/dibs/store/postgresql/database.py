"""A read takes one round trip, and so does a commit. After a lost connection the next call makes a new one."""

import logging
import math
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from sqlalchemy import Connection, NullPool, create_engine, event, text
from sqlalchemy.exc import DBAPIError

from dibs.core.reasons import Refusal
from dibs.store.database import REVISION, Chunk, Database, Deposed, Unreachable, migrate, revision_of
from dibs.store.postgresql import dialect, fence
from dibs.store.postgresql.driver import Address, Driver

PATIENCE = 10

# Held by whoever creates or changes the tables. A holder that was paused gives it up in the end.
_LOCK_SCHEMA = text("""
    SELECT set_config('idle_in_transaction_session_timeout', '60s', true), pg_advisory_xact_lock(hashtext('dibs'))
""")

# It warns of each failed pipeline whose error it also raises.
logging.getLogger("psycopg").setLevel(logging.ERROR)


class PostgreSQL(Database):
    def __init__(self, url: str, *, patience: float = PATIENCE, **options: Any) -> None:
        """Connects at the first use. `options` are psycopg's."""
        address, key = Address(url), secrets.randbits(63)
        self.name, self._patience = address.shown, patience
        self._connection: Connection | None = None
        self._engine = create_engine(
            dialect.SCHEME,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            json_serializer=dialect.to_json,
            hide_parameters=True,
            use_native_hstore=False,
        )

        @event.listens_for(self._engine, "do_connect")
        def connect(_: object, __: object, ___: object, adapters: dict[str, Any]) -> Driver:
            return Driver.open(address, patience, key, context=adapters["context"], **options)

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    def migrate(self) -> None:
        try:
            with self.connected() as connection:
                if revision_of(connection) == REVISION:
                    return
            with self.changing_schema() as connection:
                migrate(connection, self.name)
        except Refusal:
            self.close()
            raise

    @contextmanager
    def changing_schema(self) -> Iterator[Connection]:
        """One at a time, each seeing what the last one did."""
        try:
            with self.transaction("READ COMMITTED") as connection:
                if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
                    message = f"{self.name} is encoded in {encoding}. Create a database with ENCODING 'UTF8'."
                    raise Refusal("invalid", message)
                connection.execute(_LOCK_SCHEMA)
                yield connection
        except DBAPIError as error:
            message = (
                f"{self.name} cannot be set up: {_in_a_line(error.orig)}. It has been left as it is. "
                "Dibs needs a database of its own, which its role owns."
            )
            raise Refusal("unavailable", message) from None

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        try:
            if self._connection is None:
                self._connection = self._engine.connect()
            with self._connection.begin():
                yield self._connection
        except (DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            self.close()
            if _means_away(cause):
                raise Unreachable(f"{self.name} cannot be reached: {_in_a_line(cause)}") from None
            if isinstance(error, DBAPIError):
                raise
            raise DBAPIError.instance(None, None, error, psycopg.Error) from None

    @contextmanager
    def transaction(self, isolation: str = "REPEATABLE READ") -> Iterator[Connection]:
        with self.connected() as connection:
            driver = _driver_of(connection)
            driver.execute(f"BEGIN ISOLATION LEVEL {isolation}".encode())
            driver.patience = math.inf
            try:
                yield connection
            finally:
                driver.patience = self._patience

    def write(self, chunks: Iterable[Chunk], epoch: int | None) -> None:
        if epoch is None:
            raise Deposed("This server has not been elected, so it may not write.")
        with self.connected() as connection:
            driver = _driver_of(connection)
            try:
                with driver.pipeline():
                    driver.execute("BEGIN")
                    driver.execute(fence.LOCK, [epoch])
                    driver.execute(fence.CHECK, [epoch])
                    for statement, values in chunks:
                        connection.execute(statement, values)
                    driver.execute("COMMIT")
            except BaseException as error:
                self.close()  # The one sure way out of a broken pipeline. The database rolls back.
                if isinstance(getattr(error, "orig", error), fence.CheckFailed):
                    raise Deposed(f"Another server has taken over since epoch {epoch}.") from None
                raise

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()  # Without the rollback that closing would try first.
            connection.close()


def _driver_of(connection: Connection) -> Driver:
    return cast(Driver, connection.connection.driver_connection)


def _means_away(error: BaseException | None) -> bool:
    """Lost or refused, shutting down, or by now only a standby."""
    state = getattr(error, "sqlstate", None)
    return state.startswith(("08", "57P", "25P03", "25006")) if state else isinstance(error, psycopg.OperationalError)


def _in_a_line(error: BaseException | None) -> str:
    return " ".join(str(error).partition("\n")[0].split()).removeprefix("connection failed: ").rstrip(".")
