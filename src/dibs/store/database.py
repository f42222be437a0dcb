"""What the store needs of a database, and bringing one up to this release's schema."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Executable, RowMapping, inspect, text

from dibs.core.reasons import Refusal

REVISION = "0001"
STORED_REVISION = text("SELECT version_num FROM alembic_version")
MIGRATIONS = Path(__file__).with_name("migrations")

Chunk = tuple[Executable, list[dict[str, Any]]]


class Unreachable(Exception):
    """The database did not answer. A commit that raises this may have landed, and the next read shows whether."""


class Deposed(Exception):
    """This server does not lead, so nothing was written."""


class Database(ABC):
    """One connection, for one thread at a time."""

    name: str  # Fit to be shown: it holds no password.

    @abstractmethod
    def connected(self) -> AbstractContextManager[Connection]:
        """For statements that each stand alone."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Connection]:
        """For long work, which sees one moment of the database and is saved whole or not at all."""

    @abstractmethod
    def write(self, chunks: Iterable[Chunk], epoch: int | None) -> None:
        """All or nothing."""

    @abstractmethod
    def close(self) -> None: ...

    def read(self, query: Executable, parameters: Mapping[str, Any]) -> Sequence[RowMapping]:
        return [row._mapping for row in self.read_tuples(query, parameters)]

    def look_up(self, query: Executable, parameters: Mapping[str, Any]) -> Sequence[Sequence[Any]]:
        """For a query that is asked at every turn, by a key of several columns, and gives only text and numbers."""
        return self.read_tuples(query, parameters)

    def read_tuples(self, query: Executable, parameters: Mapping[str, Any]) -> Sequence[Any]:
        try:
            with self.connected() as connection:
                return connection.execute(query, parameters).all()
        except (OverflowError, UnicodeEncodeError):
            return []  # No row can hold what was asked for: a number past 64 bits, or text that is not Unicode.


def revision_of(connection: Connection) -> str | None:
    return connection.scalar(STORED_REVISION) if inspect(connection).has_table("alembic_version") else None


def check_not_newer(revision: str, name: str) -> None:
    if not re.fullmatch("[0-9]{4}", revision):
        raise Refusal("invalid", f"{name} belongs to another program than Dibs. It has been left as it is.")
    if revision > REVISION:
        message = (
            f"{name} was written by a newer release of Dibs, in format {revision}; this one reads {REVISION}. "
            "It has been left as it is. Upgrade Dibs, or `dibs restore` a backup from before the upgrade."
        )
        raise Refusal("newer_state", message)


def migrate(connection: Connection, name: str) -> None:
    """Within the caller's transaction."""
    found = revision_of(connection)
    if found == REVISION:
        return
    if found is not None:
        check_not_newer(found, name)

    # Imported here, so that an ordinary start does not pay for it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, REVISION)
