"""Copies of a live site, each one SQLite file. The site itself is only read, and never migrated."""

import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy.exc import DBAPIError

from dibs.core.reasons import Refusal
from dibs.core.text.units import DAY
from dibs.store.database import REVISION, check_not_newer, revision_of
from dibs.store.sqlite import SQLite
from dibs.store.upkeep.copying import copy
from dibs.store.upkeep.examining import Damaged, examine

_NAME = re.compile(r"dibs-[0-9]{8}T[0-9]{6}\.[0-9]{3}Z\.db")
_DRAFT = ".dibs-draft-"


def timestamp() -> str:
    moment = datetime.now(UTC)
    return f"{moment:%Y%m%dT%H%M%S}.{moment.microsecond // 1000:03}Z"


def next_in(folder: Path) -> Path:
    return folder / f"dibs-{timestamp()}.db"


def found_in(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(path for path in folder.glob("*") if _NAME.fullmatch(path.name))


def back_up(location: Path | str, path: Path) -> None:
    """The file gets its name only once it is whole, has been read back, and is on disk."""
    if isinstance(location, Path) and not location.exists():
        raise Refusal("not_found", f"There is no {location} to back up. Is DIBS_HOME right?")
    if os.path.lexists(path):
        raise Refusal("invalid", f"{path} is there already. Name a new file, or a folder.")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with draft_of(path) as draft:
            name = _copy_sqlite(location, draft) if isinstance(location, Path) else _copy_postgresql(location, draft)
            with closing(sqlite3.connect(draft)) as new:
                new.execute("PRAGMA journal_mode = DELETE")  # So that reading it puts no files beside it.
            examine(draft, called=name, every_page=True)
            settle(draft, path)
    except Damaged as damage:
        raise Refusal("damaged_state", f"No backup was made, since {name} {damage.fault}.") from None
    except (sqlite3.Error, DBAPIError) as error:
        raise Refusal("unavailable", f"No backup was made in {path.parent}: {getattr(error, 'orig', error)}.") from None


def remove_surplus(newest: Path, keep: int) -> list[Path]:
    """Removes the oldest backups beside this one, and the drafts of any that were killed. No other file goes."""
    for draft in newest.parent.glob(f"{_DRAFT}*"):
        with suppress(OSError):
            if draft.stat().st_mtime < time.time() - DAY:  # A newer one may be in use.
                shutil.rmtree(draft)
    others = [path for path in found_in(newest.parent) if path != newest]
    surplus = others[: max(0, len(others) + 1 - keep)]
    for path in surplus:
        path.unlink()
    return surplus


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty private file on the same disk, which is removed unless it is settled."""
    with TemporaryDirectory(prefix=_DRAFT, dir=path.parent) as scratch:
        (draft := Path(scratch, "draft.db")).touch(mode=0o600)
        yield draft


def settle(draft: Path, path: Path) -> None:
    _sync(draft)
    draft.rename(path)
    _sync(path.parent)


def _copy_sqlite(site: Path, path: Path) -> str:
    with (
        closing(sqlite3.connect(f"{site.as_uri()}?mode=ro", uri=True)) as source,
        closing(sqlite3.connect(path)) as new,
    ):
        try:
            source.backup(new)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise Refusal("damaged_state", f"No backup was made, since {site} is damaged ({error}).") from None
    return str(site)


def _copy_postgresql(url: str, path: Path) -> str:
    from dibs.store.postgresql.database import PostgreSQL

    with closing(PostgreSQL(url)) as site, site.transaction() as source:
        if (found := revision_of(source)) is None:
            raise Refusal("not_found", f"{site.name} holds no site to back up.")
        check_not_newer(found, site.name)
        if found != REVISION:
            raise Refusal("invalid", f"{site.name} is from an earlier release of Dibs. Back it up with that one.")
        with closing(SQLite(path)) as backup, backup.transaction() as target:
            copy(source, target)
    return site.name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
