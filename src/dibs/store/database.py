"""Opening the database, and bringing it up to this release's schema."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError

from dibs.core.reasons import Refusal

REVISION = "0001"
MIGRATIONS = Path(__file__).with_name("migrations")


def connect(path: Path) -> Connection:
    path.touch(mode=0o600)  # It holds job environments. SQLite gives its side files the same mode.
    engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(driver: sqlite3.Connection, _: object) -> None:
        driver.isolation_level = None  # Left to itself, the driver runs a migration's DDL outside the transaction.
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            driver.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.connection.cursor().execute("BEGIN")

    try:
        connection = engine.connect()
        with connection.begin():
            _migrate(connection, path)
    except DatabaseError as error:
        raise Refusal("damaged_state", f"{path} cannot be opened: {error.orig}. It has been left as it is.") from None
    return connection


def _migrate(connection: Connection, path: Path) -> None:
    versioned = inspect(connection).has_table("alembic_version")
    found = connection.scalar(text("SELECT version_num FROM alembic_version")) if versioned else None
    if found == REVISION:
        return
    if found is not None and found > REVISION:
        raise Refusal("newer_state", f"{path} was written by a newer release of Dibs. Upgrade Dibs to open it.")

    # Imported here, so that an ordinary start does not pay for it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, REVISION)
