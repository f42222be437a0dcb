"""What a server makes sure of before it goes on with what its home holds."""

import shlex
from contextlib import closing
from pathlib import Path

from dibs.backends.local.launcher.files import read, replace_durably
from dibs.core.jobs.model import Submission
from dibs.core.reasons import Refusal
from dibs.home import Home
from dibs.server.recovery.later_work import highest_number_in
from dibs.server.writer.loading import stored_policy
from dibs.store.store import Store
from dibs.store.upkeep import backups
from dibs.store.upkeep.examining import Damaged, check_log, examine, reading
from dibs.store.upkeep.write_ahead_log import log_of


def get_ready(home: Home) -> list[Submission] | None:
    """The caller has the home for its sole use. Returns the unfinished work, if that has been read."""
    highest = highest_number_in(home)
    if home.database.exists() or log_of(home.database).exists() or highest:
        return _check(home, highest)
    with backups.draft_of(home.database) as draft:  # So that an empty file is never a site's beginning.
        begin_site(draft)
        backups.settle(draft, home.database)
    return None


def claim_home(home: Home, store: Store) -> None:
    """Two sites give out the same numbers, so one would take the other's output and outcomes for its own."""
    found, site_id = read(str(home.site_id)), store.site_id()
    if found == site_id:
        return
    if found and highest_number_in(home):
        message = (
            f"{home.path} has the jobs of another site than its database, and has been left as it is. "
            "Give this site a DIBS_HOME of its own, or put it in that one's place with `dibs restore FILE`."
        )
        raise Refusal("damaged_state", message)
    replace_durably(str(home.site_id), site_id)


def check_before_a_backup(home: Home) -> None:
    """A copy would not show what the log has lost. A server that is running has looked already."""
    if home.database.exists() and home.holder() is None:
        try:
            check_log(home.database)
        except Damaged as damage:
            raise _refusal(home, damage) from None


def begin_site(path: Path) -> None:
    with closing(Store(path)) as store:
        store.site_id()


def _check(home: Home, highest_launched: int) -> list[Submission] | None:
    path = home.database
    if not path.exists():
        raise _refusal(home, Damaged(path, "is missing, though this home has had a site"))
    try:
        check_log(path)
        if (unfinished := examine(path)) is None:
            return None
        with reading(path) as store:
            _check_policy(store, path)
            last_number = store.last_number()
    except Damaged as damage:
        raise _refusal(home, damage) from None
    if highest_launched > last_number:  # A job is committed before it is launched.
        fault = f"lacks job {highest_launched}, which has run here, so it is an old copy or has lost its end"
        raise _refusal(home, Damaged(path, fault), can_be_read=True)
    return unfinished


def _check_policy(store: Store, path: Path) -> None:
    try:
        stored_policy(store)
    except Refusal:
        raise Damaged(path, "has a policy that cannot be read") from None


def _refusal(home: Home, damage: Damaged, *, can_be_read: bool = False) -> Refusal:
    latest = next((shlex.quote(str(path)) for path in reversed(backups.found_in(home.backups))), "FILE")
    ways = {
        "To go back to a backup": latest,
        "To go on with what is left": (can_be_read or damage.file != home.database) and shlex.quote(str(home.database)),
        "With no backup, to begin again": "--empty",
    }
    lines = (f"  {purpose}: dibs restore {how}" for purpose, how in ways.items() if how)
    opening = f"{damage}. It has been left as it is, and running jobs go on. Each way out keeps the present files."
    return Refusal("damaged_state", "\n".join([opening, *lines]))
