"""The real SQLite database, with faults around its commits."""

import sqlite3
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy.exc import OperationalError

from dibs.store.database import Unreachable
from dibs.store.sqlite import SQLite


class DiskError(OperationalError):
    def __init__(self):
        super().__init__(None, None, sqlite3.OperationalError("disk I/O error"))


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

    def write(self, chunks, epoch):
        def with_faults():
            for chunk in chunks:
                yield chunk
                self.reach("in a commit")

        super().write(with_faults(), epoch)
        self.reach("after a commit")


ERRORS = {"disk error": DiskError, "database away": lambda: Unreachable("The database did not answer.")}

the_database = cache(FaultyDatabase)
