"""Launches one command under a shim, or finds in its record what became of an earlier launch."""

import json
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from dibs.backends.local.launcher import files, spawn
from dibs.backends.local.launcher.accounts import Account, NotAllowed, account_for, not_the_owner
from dibs.backends.local.launcher.attempt import REBOOTED, Attempt, Result, recorded_cgroup, recorded_outcome
from dibs.backends.local.launcher.cgroups import Cgroup
from dibs.backends.local.launcher.family import Family
from dibs.backends.local.launcher.hierarchy import Hierarchy
from dibs.backends.local.launcher.messages import Key, Launch, Outcome
from dibs.backends.local.launcher.spool import BOOT_ID, NO_ROOM, Record, uptime

NEVER_STARTED: Outcome = {"exit_code": None, "interrupted": True, "problem": "it was stopped before it had started"}


class Prepared(NamedTuple):
    """All but the fork is done."""

    shim: spawn.Shim
    cgroup: Cgroup
    memory_limit: int


class Starter:
    """Works in the spool. `server_uid` is None for a personal server, whose jobs run as the launcher does."""

    def __init__(self, hierarchy: Hierarchy, server_uid: int | None) -> None:
        self._server_uid = server_uid
        self._hierarchy = hierarchy
        self._prefix = f"dibs-{files.remembered('./token', os.urandom(4).hex())}-"  # Sets our cgroups' names apart.
        self._has_caught_up = False
        self._rebooted = files.read("./boot") != BOOT_ID  # Or the spool is new, and knows nothing of what has run.
        self.children: dict[int, tuple[Key, Attempt]] = {}  # By the pid of each shim that has yet to be reaped.

    def caught_up(self, live: Iterable[Key]) -> None:
        """Every attempt from before this launcher has now been named, so any other is new."""
        if self._rebooted:
            files.replace_durably("./boot", BOOT_ID)
            self._rebooted = False
        if not self._has_caught_up:
            self._has_caught_up = True
            self._remove_cgroups_but({f"{job}.{attempt}" for job, attempt in live})

    def _remove_cgroups_but(self, attempts: set[str]) -> None:
        """Nobody will ask after an attempt that the server gave up on. The kernel spares any that has processes."""
        names = {name for parent in set(self._hierarchy.parents.values()) for name in os.listdir(parent)}
        for name in names:
            if (ours := re.match(rf"{self._prefix}([\d_]+\.\d+)", name)) and ours[1] not in attempts:
                self._hierarchy.child(name).remove()

    def recall(self, record: Record, facts: dict[str, str]) -> Attempt | Result | None:
        """None if it has not been launched, and still may be."""
        try:
            return self._recall(record, facts) if facts or self._rebooted else None
        except (ValueError, TypeError):  # Or every launcher would die of it, and no other job would be seen to.
            outcome: Outcome = {"exit_code": None, "problem": f"its record in the spool, {record.path}, is damaged"}
            return Result(outcome, BOOT_ID, uptime())

    def _recall(self, record: Record, facts: dict[str, str]) -> Attempt | Result | None:
        if_rebooted = recorded_outcome(facts, REBOOTED)
        boot = facts.get("claimed", "").partition(" ")[0]
        if "result" in facts:
            recorded_cgroup(facts).remove()
            return Result(*json.loads(facts["result"]))
        if boot == BOOT_ID:
            return Attempt.adopt(record, facts)
        if boot or self._rebooted:
            # Claims are not synced to disk, so after a power cut the lack of one proves nothing.
            return _close(record, Result(if_rebooted, boot, 0))
        return None

    def launch(self, key: Key, record: Record, launch: Launch, cgroup_suffix: str = "") -> Attempt | Result | None:
        """None while the disk is full."""
        prepared = self.prepare(key, record, launch, cgroup_suffix)
        return self.start(key, prepared) if isinstance(prepared, Prepared) else prepared

    def prepare(self, key: Key, record: Record, launch: Launch, cgroup_suffix: str = "") -> Prepared | Result | None:
        """None while the disk is full."""
        cgroup = self._hierarchy.child(f"{self._prefix}{key[0]}.{key[1]}{cgroup_suffix}")
        try:
            shim = spawn.prepare(launch, self.account_of(launch["user"]), record, cgroup)
        except (OSError, NotAllowed) as error:
            return None if getattr(error, "errno", None) in NO_ROOM else failed_to_launch(record, error)
        return Prepared(shim, cgroup, launch["memory_limit"])

    def start(self, key: Key, prepared: Prepared) -> Attempt | Result:
        try:
            pid = spawn.spawn(prepared.shim)
        except OSError as error:
            return failed_to_launch(prepared.shim.record, error)
        attempt = Attempt(prepared.shim.record, Family(pid, prepared.cgroup), prepared.memory_limit)
        self.children[pid] = key, attempt
        return attempt

    def account_of(self, user: str | None) -> Account | None:
        if self._server_uid is not None:
            return account_for(user or "root", self._server_uid)
        if user is not None:
            raise not_the_owner(user)
        return None


def never_started(record: Record) -> Result:
    return _close(record, Result(NEVER_STARTED, BOOT_ID, uptime()))


def failed_to_launch(record: Record, error: Exception) -> Result:
    outcome: Outcome = {"exit_code": None, "problem": f"it could not be launched ({error})"}
    return _close(record, Result(outcome, BOOT_ID, uptime()))


def _close(record: Record, result: Result) -> Result:
    """For an attempt that has no processes, and now never will."""
    record.note("result", json.dumps(result))
    recorded_cgroup(record.read()).remove()
    return result
