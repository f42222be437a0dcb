"""Looking a SQLite site over without changing a byte of it. Nobody may have it open meanwhile."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from dibs.core.jobs.model import Submission
from dibs.core.reasons import Refusal
from dibs.core.text.units import MIB
from dibs.store import schema
from dibs.store.commits import ROWS_AT_ONCE
from dibs.store.database import REVISION, check_not_newer
from dibs.store.sqlite import SQLite
from dibs.store.store import Store
from dibs.store.tables import projects, services
from dibs.store.upkeep.restored import site_key
from dibs.store.upkeep.write_ahead_log import has_a_log, has_lost_commits, log_of

# Up to these sizes, every index is compared with its table, and every page is read.
COMPARED_UP_TO, READ_UP_TO = 32 * MIB, 256 * MIB

_MAGIC = b"SQLite format 3\0"
_KEEPS_A_LOG = b"\2\2"  # The header's bytes 18 and 19. A backup's are others.
_GROWING = {"submissions", "environments", "jobs", "attempts", "events", "array_totals", "audit", "daily_use"}
_SMALL_TABLES = [table for table in schema.metadata.sorted_tables if table.name not in _GROWING]
_NOT_ITS_FAULT = "SQLITE_CANTOPEN", "SQLITE_BUSY", "SQLITE_FULL", "SQLITE_NOMEM", "SQLITE_IOERR_SHM"
_UNREADABLE = ValueError, TypeError, LookupError, AttributeError


class Damaged(Exception):
    def __init__(self, file: Path, fault: str) -> None:
        super().__init__(f"{file} {fault}")
        self.file, self.fault = file, fault


class ForeignLog(Damaged):
    def __init__(self, database: Path) -> None:
        super().__init__(log_of(database), f"does not fit {database.name}, and may be another database's")


def check_log(path: Path) -> None:
    """For what SQLite would pass over in silence."""
    _check_header(path)
    if has_lost_commits(path):
        raise Damaged(log_of(path), "is damaged, cut short or missing, so the latest changes cannot be read")


def _check_header(path: Path) -> None:
    with path.open("rb") as file:
        header = file.read(20)
    if not header.startswith(_MAGIC):
        raise Damaged(path, "is not a database" if header else "is empty")
    if has_a_log(path) and header[18:] != _KEEPS_A_LOG:
        raise ForeignLog(path)
    page_size = int.from_bytes(header[16:18]) or 1
    if not has_a_log(path) and path.stat().st_size % page_size:
        raise Damaged(path, "is damaged (it ends in the middle of a page)")


def examine(path: Path, *, called: str = "", every_page: bool = False) -> list[Submission] | None:
    """Raises Damaged, or refuses what is newer. Returns its unfinished work, unless it has yet to be migrated."""
    _check_header(path)
    check_as = partial(_examine, path, called or str(path), every_page)
    try:
        unfinished = check_as(with_log=True)
    except Damaged:
        if has_a_log(path) and _passes(partial(check_as, with_log=False)):
            raise ForeignLog(path) from None
        raise
    # SQLite would lay any log over any database. A site's own key never changes.
    if has_a_log(path) and _site_key(path, with_log=False) not in (None, _site_key(path, with_log=True)):
        raise ForeignLog(path)
    return unfinished


@contextmanager
def reading(path: Path, *, with_log: bool = True) -> Iterator[Store]:
    """Whatever cannot be read raises Damaged."""
    index = Path(f"{path}-shm")
    had_index, reads_log = index.exists(), with_log and has_a_log(path)
    how = f"readonly_shm={int(had_index)}" if reads_log else "immutable=1"
    try:
        with closing(Store(SQLite(path, only_to_read=how))) as store:
            yield store
    except (DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        if getattr(cause, "sqlite_errorname", "").startswith(_NOT_ITS_FAULT):
            raise Refusal("unavailable", f"{path} cannot be examined: {cause}.") from None
        # The driver goes on to quote text that it cannot decode, which may be a job's environment.
        raise Damaged(path, f"is damaged ({str(cause).partition(' with text ')[0]})") from None
    except _UNREADABLE as error:
        raise Damaged(path, f"has a row that cannot be read ({type(error).__name__})") from None
    finally:
        if reads_log and not had_index:
            index.unlink(missing_ok=True)


def _passes(check: Callable[[], object]) -> bool:
    with suppress(Damaged):
        check()
        return True
    return False


def _site_key(path: Path, *, with_log: bool) -> str | None:
    with suppress(Damaged), reading(path, with_log=with_log) as store:
        return site_key(store)
    return None


def _examine(path: Path, name: str, every_page: bool, *, with_log: bool) -> list[Submission] | None:
    with reading(path, with_log=with_log) as store:
        if (revision := store.revision()) is None:
            raise Damaged(path, "is a database, but holds no site of Dibs")
        check_not_newer(revision, name)
        _check_pages(path, store, every_page)
        return _read_what_a_server_starts_from(store) if revision == REVISION else None


def _check_pages(path: Path, store: Store, every_page: bool) -> None:
    """Of a large site's past, a page is checked only when it is needed, or a restart would take minutes."""
    size = path.stat().st_size
    if size <= COMPARED_UP_TO:
        checks = ["integrity_check(1)"]
    elif size <= READ_UP_TO or every_page:
        checks = ["quick_check(1)"]
    else:
        present = {name for (name,) in store.read_tuples(text("SELECT name FROM sqlite_master"))}
        checks = [f"quick_check({table.name})" for table in _SMALL_TABLES if table.name in present]
    for check in checks:
        if (verdict := store.read_tuples(text(f"PRAGMA {check}"))[0][0]) != "ok":
            raise Damaged(path, f"is damaged ({verdict.splitlines()[-1]})")


def _read_what_a_server_starts_from(store: Store) -> list[Submission]:
    for table in _SMALL_TABLES:
        store.read_tuples(select(table))
    services.listed(store, over_too=True)
    projects.listed(store)
    store.raises()
    store.last_moment()
    unfinished, given, environments = store.unfinished(), schema.submissions.c, schema.environments.c
    digests: set[str] = set()
    for numbers in _in_parts([each.number for each in unfinished]):
        query = select(*given["environment", "command", "directory", "recipe"]).where(given.number.in_(numbers))
        digests.update(row[0] for row in store.read_tuples(query))
    for some in _in_parts(list(digests)):
        store.read_tuples(select(environments.variables).where(environments.digest.in_(some)))
    return unfinished


def _in_parts(keys: Sequence[object]) -> Iterator[Sequence[object]]:
    return (keys[start : start + ROWS_AT_ONCE] for start in range(0, len(keys), ROWS_AT_ONCE))
