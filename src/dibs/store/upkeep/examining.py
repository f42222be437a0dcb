"""Looking a SQLite site over without changing a byte of it. Nobody may have it open meanwhile."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from dibs.core.text.units import MIB
from dibs.store import schema
from dibs.store.database import REVISION, check_not_newer, revision_of
from dibs.store.sqlite import SQLite
from dibs.store.store import WITH_WORK_LEFT, Store
from dibs.store.tables import projects, services
from dibs.store.upkeep.write_ahead_log import has_lost_commits, log_of

# Up to these sizes, every index is compared with its table, and every page is read.
COMPARED_UP_TO, READ_UP_TO = 32 * MIB, 256 * MIB

_MAGIC = b"SQLite format 3\0"
_KEEPS_A_LOG = b"\2\2"  # The header's bytes 18 and 19. A backup's are others.
_GROWING = {"submissions", "environments", "jobs", "attempts", "steps", "array_totals", "audit", "daily_use"}
_SMALL_TABLES = [table for table in schema.metadata.sorted_tables if table.name not in _GROWING]
_UNREADABLE = ValueError, TypeError, LookupError, AttributeError


class Damaged(Exception):
    def __init__(self, file: Path, fault: str) -> None:
        super().__init__(f"{file} {fault}")
        self.file, self.fault = file, fault


class ForeignLog(Damaged):
    def __init__(self, database: Path) -> None:
        super().__init__(log_of(database), f"belongs to another database than {database.name}")


def check_files(path: Path, *, may_have_lost_commits: bool = False) -> None:
    """For what SQLite would pass over in silence, or put right by throwing something away."""
    with path.open("rb") as file:
        header = file.read(20)
    if not header.startswith(_MAGIC):
        raise Damaged(path, "is not a database" if header else "is empty")
    if not may_have_lost_commits and has_lost_commits(path):
        raise Damaged(log_of(path), "is damaged, cut short or missing, so the latest changes cannot be read")
    if _has_a_log(path) and header[18:] != _KEEPS_A_LOG:
        raise ForeignLog(path)
    page_size = int.from_bytes(header[16:18]) or 1
    if not _has_a_log(path) and path.stat().st_size % page_size:
        raise Damaged(path, "is damaged (it ends in the middle of a page)")


@contextmanager
def examined(
    path: Path, *, called: str = "", every_page: bool = False, may_have_lost_commits: bool = False
) -> Iterator[Store | None]:
    """Gives it to be read, unless it has yet to be migrated. Whatever then cannot be read counts as damage too."""
    check_files(path, may_have_lost_commits=may_have_lost_commits)
    try:
        with closing(_untouched(path)) as database:
            with database.connected() as connection:
                revision = revision_of(connection)
            if revision is None:
                raise Damaged(path, "is a database, but holds no site of Dibs")
            check_not_newer(revision, called or str(path))
            store = Store(database)
            _check_whose_log(path, store)
            _check_pages(path, store, every_page)
            if revision == REVISION:
                _read_what_a_server_starts_from(store)
            yield store if revision == REVISION else None
    except (DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        if getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_CANTOPEN", "SQLITE_BUSY", "SQLITE_FULL")):
            raise OSError(None, f"It cannot be examined: {cause}", str(path)) from None
        raise Damaged(path, f"is damaged ({_without_data(cause)})") from None
    except _UNREADABLE as error:
        raise Damaged(path, f"has a row that cannot be read ({type(error).__name__})") from None


def _without_data(error: object) -> str:
    """The driver quotes text that it cannot decode, which may be a job's environment."""
    return str(error).partition(" with text ")[0]


def _has_a_log(path: Path) -> bool:
    return log_of(path).exists() and log_of(path).stat().st_size > 0


def _untouched(path: Path) -> SQLite:
    if not _has_a_log(path):
        return SQLite(path, only_to_read="immutable=1")
    return SQLite(path, only_to_read=f"readonly_shm={int(Path(f'{path}-shm').exists())}")


def _check_whose_log(path: Path, with_log: Store) -> None:
    """SQLite would lay any log over any database. A site's keys never change."""
    own, keys = set(), text("SELECT purpose, secret FROM signing_keys")
    if _has_a_log(path):
        with suppress(DBAPIError), closing(SQLite(path, only_to_read="immutable=1")) as alone:
            own = set(alone.read_tuples(keys, {}))
    if own and not own <= set(with_log.read_tuples(keys)):
        raise ForeignLog(path)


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


def _read_what_a_server_starts_from(store: Store) -> None:
    for table in _SMALL_TABLES:
        store.read_tuples(select(table))
    store.unfinished()
    services.listed(store, over_too=True)
    projects.listed(store)
    store.raises()
    store.last_moment()
    left, environments = schema.submissions.c.number.in_(WITH_WORK_LEFT), schema.environments
    store.read_tuples(select(*schema.submissions.c["command", "directory", "recipe"]).where(left))
    used = select(schema.submissions.c.environment).where(left)
    store.read_tuples(select(environments.c.variables).where(environments.c.digest.in_(used)))
