"""The real SQLite database, with faults in its reads and around its commits."""

import sqlite3
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy.exc import OperationalError

from dibs.store.database import Unreachable
from dibs.store.sqlite import SQLite


class Injected:
    """Tells the faults that were meant from the server's own."""


class DiskError(Injected, OperationalError):
    def __init__(self):
        cause = sqlite3.OperationalError("disk I/O error")
        cause.sqlite_errorname = "SQLITE_IOERR_FSYNC"
        super().__init__(None, None, cause)


class DatabaseAway(Injected, Unreachable):
    pass


class FaultyDatabase(SQLite):
    """One serves all trials of a process: opening another, and compiling its queries, costs more than a trial."""

    def __init__(self):
        self._folder = TemporaryDirectory(prefix="dibs-simulation-")
        super().__init__(Path(self._folder.name) / "dibs.db")
        self._driver.execute("PRAGMA synchronous = OFF")
        self._driver.execute("PRAGMA journal_mode = MEMORY")
        self._driver.execute("PRAGMA locking_mode = EXCLUSIVE")
        self._empty = sqlite3.connect(":memory:")
        self._driver.backup(self._empty)
        self.reach = None  # Is told of each point at which a fault may strike.

    def empty(self):
        self._empty.backup(self._driver)

    def read_tuples(self, query, parameters):
        self.reach("in a read")
        return super().read_tuples(query, parameters)

    def write(self, chunks, epoch):
        def with_faults():
            for chunk in chunks:
                yield chunk
                self.reach("in a commit")

        super().write(with_faults(), epoch)
        self.reach("after a commit")


ERRORS = {"disk error": DiskError, "database away": DatabaseAway}

the_database = cache(FaultyDatabase)
