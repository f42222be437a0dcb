"""Carries out orders. Each names a state, so the record on disk decides whether to launch, adopt or report."""

import os
from collections.abc import Callable
from contextlib import suppress

from dibs.backends.local.launcher.addresses import Addresses
from dibs.backends.local.launcher.attempt import PATROL, Attempt, Result
from dibs.backends.local.launcher.messages import Command, Deliver, FromLauncher, Key
from dibs.backends.local.launcher.replica import Replica
from dibs.backends.local.launcher.spool import Record, uptime
from dibs.backends.local.launcher.starter import Prepared, Starter, never_started

EARLY = 0.005  # Attempts that fall due this close together share one waking.


class Supervisor:
    def __init__(self, starter: Starter, send: Callable[[FromLauncher], None]) -> None:
        self._starter = starter
        self._send = send
        self._addresses = Addresses(send)
        self._attempts: dict[Key, Attempt | Replica] = {}
        self._prepared: dict[Key, Prepared] = {}
        self._awaiting_room: dict[Key, Command] = {}  # On the disk. To fail them would burn through the whole queue.
        self.due: float | None = None  # No later than the time at which any attempt needs tending.

    def obey(self, command: Command) -> None:
        key = (command["job"], command["attempt"])
        if key in self._prepared:
            self.start_prepared()
        self._awaiting_room.pop(key, None)
        if key not in self._attempts and not self._take_up(key, command):
            return
        attempt = self._attempts[key]
        if isinstance(attempt, Replica):
            attempt.obey(command)
        elif command["kind"] == "stop":
            attempt.want_stopped(command["grace"])
        else:
            attempt.want_frozen(command["kind"] == "freeze")
        self._tend(key)

    def start_prepared(self) -> None:
        """Due after `obey`. Every page written after a fork costs a fault, so forks in a row cost far less each."""
        prepared, self._prepared = self._prepared, {}
        for key, each in prepared.items():
            self._follow(key, self._starter.start(key, each))

    def deliver(self, message: Deliver) -> None:
        key = (message["job"], message["attempt"])
        if isinstance(attempt := self._attempts.get(key), Attempt):
            attempt.signals.append(message["signal"])
            self._tend(key)

    def observe(self) -> None:
        replicas = (each for each in self._attempts.values() if isinstance(each, Replica))
        self._send({"kind": "observed", "replicas": [seen for each in replicas if (seen := each.observe())]})

    def measure(self, with_pids: set[str]) -> None:
        uses = ((key, each.use(with_pids=key[0] in with_pids)) for key, each in self._attempts.items())
        self._send({"kind": "measured", "attempts": [(*key, use) for key, use in uses if use]})

    def remove(self, job: str) -> None:
        if all(key[0] != job for key in self._attempts):
            for folder, _, names in os.walk(f"jobs/{job}", topdown=False):
                with suppress(OSError):
                    for name in names:
                        os.unlink(f"{folder}/{name}")
                    os.rmdir(folder)

    def catch_up(self) -> None:
        self.reap()
        self._starter.caught_up(self._attempts)

    def reap(self) -> None:
        while self._starter.children and (ended := os.wait4(-1, os.WNOHANG))[0]:
            key, attempt = self._starter.children.pop(ended[0])
            attempt.reaped(ended[2])
            self._tend(key)

    def patrol(self) -> None:
        now = uptime() + EARLY
        if self.due is not None and self.due <= now:
            for key in [key for key, attempt in self._attempts.items() if attempt.due <= now]:
                self._tend(key)
            self.due = min((attempt.due for attempt in self._attempts.values()), default=None)
            for command in list(self._awaiting_room.values()):
                self.obey(command)
            self.start_prepared()

    def _take_up(self, key: Key, command: Command) -> bool:
        """Whether the order has yet to be applied to it."""
        record = Record(f"jobs/{key[0]}", key[1])
        facts = record.read()
        if "replica" in command or "sidecars" in facts:
            self._attempts[key] = Replica(key, record, facts, self._starter, self._addresses)
            return True
        found: Attempt | Prepared | Result | None = self._starter.recall(record, facts)
        if found is None and command["kind"] == "stop":
            found = never_started(record)
        elif found is None and command["launch"] is not None:
            found = self._starter.prepare(key, record, command["launch"])
            if found is None:
                self._awaiting_room[key] = command
                self._wake_by(uptime() + PATROL)
        if isinstance(found, Prepared):
            self._prepared[key] = found
        elif found is not None:
            self._follow(key, found)
        return isinstance(found, Attempt)

    def _follow(self, key: Key, found: Attempt | Result) -> None:
        if isinstance(found, Attempt):
            self._attempts[key] = found
            self._wake_by(found.due)
        else:
            self._report(key, found)

    def _tend(self, key: Key) -> None:
        if result := self._attempts[key].tend():
            del self._attempts[key]
            self._report(key, result)
        else:
            self._wake_by(self._attempts[key].due)

    def _wake_by(self, due: float) -> None:
        self.due = due if self.due is None else min(self.due, due)

    def _report(self, key: Key, result: Result) -> None:
        self._send({"kind": "exited", "job": key[0], "attempt": key[1], "ago": result.ago, "outcome": result.outcome})
