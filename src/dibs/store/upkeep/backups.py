"""Copies of a live site, each one SQLite file. The site itself is only read, and never migrated."""

import os
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy.exc import DBAPIError

from dibs.core.reasons import Refusal
from dibs.store.database import REVISION, revision_of
from dibs.store.sqlite import SQLite
from dibs.store.upkeep.copying import copy

_NAME = re.compile(r"dibs-[0-9]{8}T[0-9]{6}\.[0-9]{3}Z\.db")


def back_up(location: Path | str, folder: Path) -> Path:
    """The file gets its name only once it is whole and on disk."""
    if isinstance(location, Path) and not location.exists():
        raise Refusal("not_found", f"There is no {location} to back up. Is DIBS_HOME right?")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    moment = datetime.now(UTC)
    path = folder / f"dibs-{moment:%Y%m%dT%H%M%S}.{moment.microsecond // 1000:03}Z.db"
    with TemporaryDirectory(prefix=".dibs-backup-", dir=folder) as scratch:
        partial = Path(scratch, path.name)
        partial.touch(mode=0o600)
        try:
            if isinstance(location, Path):
                _copy_sqlite(location, partial)
            else:
                _copy_postgresql(location, partial)
        except (sqlite3.Error, DBAPIError) as error:
            raise Refusal("unavailable", f"No backup was made in {folder}: {getattr(error, 'orig', error)}.") from None
        partial.rename(path)
    _sync(folder)
    return path


def prune(newest: Path, keep: int) -> list[Path]:
    """Removes the oldest backups beside this one, and no other file."""
    others = sorted(path for path in newest.parent.iterdir() if _NAME.fullmatch(path.name) and path != newest)
    surplus = others[: max(0, len(others) + 1 - keep)]
    for path in surplus:
        path.unlink()
    return surplus


def _copy_sqlite(site: Path, path: Path) -> None:
    with (
        closing(sqlite3.connect(f"{site.as_uri()}?mode=rw", uri=True)) as source,
        closing(sqlite3.connect(path)) as new,
    ):
        source.backup(new)
        if (verdict := new.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise Refusal("damaged_state", f"No backup was made, since {site} is damaged: {verdict}")


def _copy_postgresql(url: str, path: Path) -> None:
    from dibs.store.postgresql.database import PostgreSQL

    with closing(PostgreSQL(url)) as site, site.transaction() as source:
        if (found := revision_of(source)) is None:
            raise Refusal("not_found", f"{site.name} holds no site to back up.")
        if found != REVISION:
            raise Refusal("invalid", f"{site.name} is from another release of Dibs. Back it up with that one.")
        with closing(SQLite(path)) as backup, backup.transaction() as target:
            copy(source, target)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
