"""Carries out orders. Each names a state, so the record on disk decides whether to launch, adopt or report."""

import json
import os
from collections.abc import Callable

from dibs.backends.local.launcher import files
from dibs.backends.local.launcher.accounts import Account, NotAllowed, account_for, not_the_owner
from dibs.backends.local.launcher.attempt import REBOOTED, Attempt, Result, recorded_cgroup, recorded_outcome
from dibs.backends.local.launcher.family import Family
from dibs.backends.local.launcher.hierarchy import Hierarchy
from dibs.backends.local.launcher.messages import Command, FromLauncher, Launch, Outcome
from dibs.backends.local.launcher.spawn import spawn
from dibs.backends.local.launcher.spool import BOOT_ID, Record, uptime

Key = tuple[str, int]  # Job and attempt.

NEVER_STARTED: Outcome = {"exit_code": None, "interrupted": True, "problem": "it was stopped before it had started"}
EARLY = 0.005  # Attempts that fall due this close together share one waking.


class Supervisor:
    """Works in the spool. `server_uid` is None for a personal server, whose jobs run as the launcher does."""

    def __init__(self, hierarchy: Hierarchy, server_uid: int | None, send: Callable[[FromLauncher], None]) -> None:
        self._server_uid = server_uid
        self._hierarchy = hierarchy
        self._send = send
        self._token = files.remembered("./token", os.urandom(4).hex())  # Sets our cgroups' names apart.
        self._rebooted = files.remembered("./boot", BOOT_ID) != BOOT_ID
        self._attempts: dict[Key, Attempt] = {}
        self._children: dict[int, Key] = {}
        self.due: float | None = None  # No later than the time at which any attempt needs tending.

    def obey(self, command: Command) -> None:
        key = (command["job"], command["attempt"])
        if key not in self._attempts and not self._take_up(key, command):
            return
        attempt = self._attempts[key]
        if command["kind"] == "stop":
            attempt.want_stopped(command["grace"])
        else:
            attempt.want_frozen(command["kind"] == "freeze")
        self._tend(key)

    def caught_up(self) -> None:
        """Every attempt from before this launcher has now been named, so any other is new."""
        if self._rebooted:
            files.replace_durably("./boot", BOOT_ID)
            self._rebooted = False

    def reap(self) -> None:
        while self._children and (ended := os.wait4(-1, os.WNOHANG))[0]:
            key = self._children.pop(ended[0])
            self._attempts[key].reaped(ended[2])
            self._tend(key)

    def patrol(self) -> None:
        now = uptime() + EARLY
        if self.due is not None and self.due <= now:
            for key in [key for key, attempt in self._attempts.items() if attempt.due <= now]:
                self._tend(key)
            self.due = min((attempt.due for attempt in self._attempts.values()), default=None)

    def _take_up(self, key: Key, command: Command) -> bool:
        """Whether it was adopted, and the order has yet to be applied to it."""
        record = Record(f"jobs/{key[0]}", key[1])
        facts = record.read()
        boot = facts.get("claimed", "").partition(" ")[0]
        if boot == BOOT_ID and "result" not in facts:
            self._attempts[key] = Attempt.adopt(record, facts)
            return True
        if "result" in facts:
            recorded_cgroup(facts).remove()
            self._report(key, Result(*json.loads(facts["result"])))
        elif boot or self._rebooted:
            # Claims are not synced to disk, so after a power cut the lack of one proves nothing.
            self._close(key, record, Result(recorded_outcome(facts, REBOOTED), boot, 0))
        elif command["kind"] == "stop":
            self._close(key, record, Result(NEVER_STARTED, BOOT_ID, uptime()))
        elif command["launch"] is not None:
            self._launch(key, record, command["launch"])
        return False

    def _launch(self, key: Key, record: Record, launch: Launch) -> None:
        cgroup = self._hierarchy.child(f"dibs-{self._token}-{key[0]}.{key[1]}")
        try:
            shim = spawn(launch, self._account_of(launch["user"]), record, cgroup)
        except (OSError, NotAllowed) as error:
            outcome: Outcome = {"exit_code": None, "problem": f"it could not be launched ({error})"}
            self._close(key, record, Result(outcome, BOOT_ID, uptime()))
        else:
            self._children[shim] = key
            self._attempts[key] = attempt = Attempt(record, Family(shim, cgroup), launch["memory_limit"])
            self._expect(attempt)

    def _account_of(self, user: str | None) -> Account | None:
        if self._server_uid is not None:
            return account_for(user or "root", self._server_uid)
        if user is not None:
            raise not_the_owner(user)
        return None

    def _close(self, key: Key, record: Record, result: Result) -> None:
        """For an attempt that has no processes, and now never will."""
        record.note("result", json.dumps(result))
        recorded_cgroup(record.read()).remove()
        self._report(key, result)

    def _tend(self, key: Key) -> None:
        if result := self._attempts[key].tend():
            del self._attempts[key]
            self._report(key, result)
        else:
            self._expect(self._attempts[key])

    def _expect(self, attempt: Attempt) -> None:
        self.due = attempt.due if self.due is None else min(self.due, attempt.due)

    def _report(self, key: Key, result: Result) -> None:
        self._send({"kind": "exited", "job": key[0], "attempt": key[1], "ago": result.ago, "outcome": result.outcome})
