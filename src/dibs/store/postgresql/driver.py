"""Connections that give up on a silent database, and addresses that never give away their password."""

import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import IntLoader

from dibs.core.reasons import Refusal

T = TypeVar("T")

# The database waits for the rest of a statement that comes in several messages, and keeps its locks meanwhile.
IN_ONE_MESSAGE: dict[str, Any] = {"cursor_factory": psycopg.ClientCursor, "prepare_threshold": None}

_UNLESS_GIVEN = {
    "application_name": "dibs",
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
}

# An earlier session of ours may still be committing after we gave up on it. Nothing is read until it has gone.
# Every join is by a key, as SQLite does it. One large array skews the planner's estimates, and it would then read all
# the attempts there have ever been to list a hundred jobs.
_BEGIN_SESSION = """
    SET default_transaction_isolation = 'read committed';
    SET extra_float_digits = 1;
    SET enable_mergejoin = off; SET enable_hashjoin = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_terminate_backend(pid) FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND classid::bigint << 32 | objid::bigint = {key:d};
    SELECT pg_advisory_lock({key:d})
"""


class Address:
    """Any URL that libpq takes."""

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url) if url.startswith(("postgresql://", "postgres://")) else None
        except (psycopg.Error, UnicodeError):
            given = None
        user, host, port, database = (str((given or {}).get(part, "")) for part in ("user", "host", "port", "dbname"))
        # A password that is not escaped spills into the parts that are shown.
        if given is None or "@" in host + database or port.strip("0123456789,"):
            message = (
                "The database's URL cannot be read. Write it like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any @ / ? or % in the password as %40 %2F %3F or %25."
            )
            raise Refusal("invalid", message)
        self.shown = f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{database}"
        self.settings: dict[str, Any] = {**_UNLESS_GIVEN, **given, "client_encoding": "utf8"}


class Driver(psycopg.Connection[Any]):
    patience: float  # Seconds of silence. TCP's own timeouts miss a database that hangs on a healthy machine.

    @classmethod
    def open(cls, address: Address, patience: float, key: int, **options: Any) -> "Driver":
        """`key` is the same for every session of one owner, and random."""
        driver = cls.connect(**address.settings, **options, autocommit=True)
        driver.patience = patience
        driver.adapters.register_loader("numeric", IntLoader)  # The sum of integers, which would be a Decimal.
        try:
            driver.execute(_BEGIN_SESSION.format(key=key).encode())
        except psycopg.Error:
            driver.close()
            raise
        return driver

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._impatiently(gen), *arguments, **options)

    def _impatiently(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        try:
            awaited, heard = next(steps), time.monotonic()
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    self.close()
                    raise psycopg.OperationalError(f"it has been silent for {self.patience:g} seconds")
                awaited = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
