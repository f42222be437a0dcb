"""Putting a backup in the place of a home's database. Whatever it replaces is kept."""

import asyncio
import os
import shutil
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy.exc import DBAPIError

from dibs.backends.local.launcher.files import read, replace_durably
from dibs.core.reasons import Refusal, listing
from dibs.home import Home
from dibs.server.auth.people import user_name
from dibs.server.recovery import checking, later_work
from dibs.server.recovery.later_work import LaterWork
from dibs.store.database import Unreachable
from dibs.store.sqlite import SIDE_FILES
from dibs.store.store import Store
from dibs.store.tables import audit
from dibs.store.upkeep import backups, restored
from dibs.store.upkeep.examining import Damaged, ForeignLog, examine, reading
from dibs.store.upkeep.restored import AttemptsMade
from dibs.store.upkeep.write_ahead_log import log_of

MOST_NAMED = 10


class Restoration(NamedTuple):
    replaced: Path | None  # The folder that has what was there.
    next_id: int
    stopped: list[str]
    forgotten: list[str]  # Jobs that have run since, of which the backup knows nothing but their submission.
    was_in_postgresql: bool


def restore(home: Home, backup: Path | None, *, may_stop_jobs: bool) -> Restoration:
    """With no backup, the site begins empty."""
    if os.environ.get("DIBS_DATABASE", "").strip():
        message = "A restore makes a SQLite site, which DIBS_DATABASE would override. Unset it, restore, and then"
        raise Refusal("invalid", f"{message} use `dibs database move` with an empty database.")
    home.create()
    with home.sole_use(), backups.draft_of(home.database) as draft:
        if backup is not None:
            _copy_sound(backup, draft)
        checking.begin_site(draft)
        last_number = _last_number_before(home)
        with closing(Store(draft)) as store:
            site_id, attempts_made = store.site_id(), restored.attempts_made(store)
            if read(str(home.site_id)) in ("", site_id):
                later = later_work.find(home, attempts_made, restored.numbers(store))
            else:
                later = later_work.of_another_site(home)
            stopped = _stop(home, later, may_stop_jobs)
            logged = later_work.highest_number_in(home), later_work.highest_number_logged(home)
            source = {"source": str(backup) if backup else "nothing"}
            line = audit.adding(time.time(), user_name(os.geteuid()), None, "server.restore", "", source)
            restored.record(store, max(*logged, last_number), line)
            next_id = store.last_number() + 1
        was_in_postgresql = home.database_url.exists()
        replaced = _set_aside(home, later)
        replace_durably(str(home.site_id), site_id)
        _bring_back(home, site_id, attempts_made)
        backups.settle(draft, home.database)
    return Restoration(replaced, next_id, stopped, list(map(str, sorted(later.jobs))), was_in_postgresql)


def _copy_sound(backup: Path, draft: Path) -> None:
    """Of a write-ahead log beside it, as much is taken as is sound and its own."""
    shutil.copyfile(backup, draft)
    if log_of(backup).exists():
        shutil.copyfile(log_of(backup), log_of(draft))
    try:
        try:
            examine(draft, called=str(backup), every_page=True)
        except ForeignLog:
            log_of(draft).unlink()
            examine(draft, called=str(backup), every_page=True)
    except Damaged as damage:
        raise Refusal("damaged_state", f"{backup} {damage.fault}, so nothing was restored.") from None


def _last_number_before(home: Home) -> int:
    """Of the site that is being replaced, if it can still say."""
    with suppress(Damaged, DBAPIError, Unreachable):
        if isinstance(location := home.location(), str):
            return restored.last_number_in_postgresql(location)
        if location.exists() and location.stat().st_size:  # SQLite removes the log of an empty file.
            with reading(location) as store:
                return store.last_number()
    return 0


def _stop(home: Home, later: LaterWork, is_allowed: bool) -> list[str]:
    running = [str(job) for job, _ in sorted(later.running)]
    if running and not is_allowed:
        named = listing(running, most=MOST_NAMED)
        message = (
            f"The restored site would not know that these jobs are running: {named}. "
            "Let them end, or add --force to stop them."
        )
        raise Refusal("wrong_state", message)
    if later.unsettled:
        asyncio.run(later_work.stop(home, later.unsettled))
    return running


def _set_aside(home: Home, later: LaterWork) -> Path | None:
    """The database goes first, so that if this is cut short no server starts on what is left."""
    files = home.database, *(Path(f"{home.database}{ending}") for ending in SIDE_FILES), home.database_url
    if not (present := [path for path in (*files, *later.in_the_way) if path.exists()]):
        return None
    (folder := home.path / f"replaced-{backups.timestamp()}").mkdir(mode=0o700)
    replace_durably(str(Home(folder).site_id), read(str(home.site_id)))
    for path in present:
        (new := folder / path.relative_to(home.path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, new)
    return folder


def _bring_back(home: Home, site_id: str, attempts_made: AttemptsMade) -> None:
    """What earlier restores set aside of the attempts that this site knows, the latest first."""
    for earlier in map(Home, sorted(home.path.glob("replaced-*/"), reverse=True)):
        if read(str(earlier.site_id)) == site_id:
            later_work.move_known(earlier, home, attempts_made)
