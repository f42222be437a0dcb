"""One attempt of a replica: a main process and its side-cars, each under its own shim. They end with the main one."""

import json
import os

from dibs.backends.local.launcher.accounts import NotAllowed
from dibs.backends.local.launcher.addresses import Addresses
from dibs.backends.local.launcher.attempt import PATROL, Attempt, Result
from dibs.backends.local.launcher.health import HealthChecks
from dibs.backends.local.launcher.messages import Address, Command, Key, Launch, Outcome, ReplicaPlan, Seen, Use
from dibs.backends.local.launcher.spool import BOOT_ID, Record, is_sidecar_name, sidecar_directory, uptime
from dibs.backends.local.launcher.starter import Starter, failed_to_launch, never_started

MAIN = ""  # Stands for the main process among the names of side-cars.


class Replica:
    def __init__(self, key: Key, record: Record, facts: dict[str, str], starter: Starter, addresses: Addresses) -> None:
        """`record` is the main process's, and also holds what is true of the whole."""
        self._key, self._record, self._starter, self._addresses = key, record, starter, addresses
        self._parts = {MAIN: starter.recall(record, facts)}  # None for each that has yet to be launched.
        for name in json.loads(facts.get("sidecars", "[]")):
            own = self._record_of(name)
            self._parts[name] = starter.recall(own, own.read())
        self._is_ending = "ending" in facts
        self._address = addresses.recall(key, facts)
        self._health = HealthChecks(key, record.directory, starter)
        self._launch: Launch | None = None
        self._plan: ReplicaPlan | None = None
        self._wanted, self._grace = "run", 0.0
        self.due = uptime()

    def obey(self, command: Command) -> None:
        if "replica" in command:
            self._launch, self._plan = command["launch"], command["replica"]
        if self._wanted != "stop" or command["kind"] == "stop":
            self._wanted, self._grace = command["kind"], command["grace"]

    def tend(self) -> Result | None:
        """The result, once nothing of any part is left."""
        self._tend_parts()
        self._see_if_ending()
        if not self._is_ending and None in self._parts.values():
            self._launch_missing()
            self._see_if_ending()
        self._tend_health()
        running = [part for part in self._parts.values() if isinstance(part, Attempt)]
        self.due = min(uptime() + PATROL, self._health.due, *(part.due for part in running))
        if not self._is_ending or running or self._health.running:
            return None
        if self._address is not None:
            self._addresses.release(self._key, self._address)
        return self._result()

    def observe(self) -> Seen | None:
        main = self._parts[MAIN]
        if not isinstance(main, Attempt) or not main.has_started():
            return None
        return {
            "job": self._key[0],
            "attempt": self._key[1],
            "cpu_time": main.family.cpu_time(),
            "pids": list(main.family.members()) if self._plan and self._plan["shares_gpu"] else [],
            "checks": self._health.take_results(),
            "ended_sidecars": {name: result.outcome for name, result in self._ended().items()},
        }

    def use(self, *, with_pids: bool) -> Use | None:
        """With its side-cars."""
        running = (part for part in self._parts.values() if isinstance(part, Attempt))
        uses = [use for part in running if (use := part.use(with_pids=with_pids))]
        if not uses:
            return None
        times, memories, peaks, pids = zip(*uses, strict=True)
        return Use(sum(times), sum(memories), sum(peaks), [pid for each in pids for pid in each])

    def _record_of(self, name: str) -> Record:
        return self._record if name == MAIN else Record(sidecar_directory(self._record.directory, name), self._key[1])

    def _ended(self) -> dict[str, Result]:
        return {name: part for name, part in self._parts.items() if isinstance(part, Result)}

    def _tend_parts(self) -> None:
        for name, part in self._parts.items():
            if isinstance(part, Attempt):
                if self._is_ending:
                    part.want_stopped(self._grace)
                part.want_frozen(self._wanted == "freeze")
                self._parts[name] = part.tend() or part
            elif part is None and self._is_ending:
                self._parts[name] = never_started(self._record_of(name))

    def _see_if_ending(self) -> None:
        if not self._is_ending and (MAIN in self._ended() or self._wanted == "stop"):
            self._is_ending = True
            self._record.note("ending")
            self._tend_parts()

    def _launch_missing(self) -> None:
        """The main process goes first, so that no side-car can exist that its record does not name."""
        if self._launch is None or self._plan is None:
            return
        if self._parts[MAIN] is None:
            self._parts[MAIN] = self._launch_main(self._launch, self._plan)
        for name, launch in self._plan["sidecars"].items():
            if name in self._parts and self._parts[name] is None and isinstance(self._parts[MAIN], Attempt):
                record = self._record_of(name)
                self._parts[name] = self._starter.launch(self._key, record, self._told(launch), f".sidecar-{name}")
        if self._wanted == "freeze":
            self._tend_parts()

    def _launch_main(self, launch: Launch, plan: ReplicaPlan) -> Attempt | Result | None:
        try:
            _check_sidecars(launch, plan["sidecars"])
            account = self._starter.account_of(launch["user"])
            self._record.note("sidecars", json.dumps(list(plan["sidecars"])))
            self._parts |= dict.fromkeys(plan["sidecars"])
            if self._address is not None:  # From a launcher that was killed before it could fork.
                self._addresses.release(self._key, self._address)
            if plan["listen"] is not None:
                owner = account.uid if account else os.geteuid()
                where = self._addresses.choose(plan["listen"])
                self._address = Address(launch["user"], owner, where)
                self._addresses.take(self._key, self._address, self._record)
        except (OSError, NotAllowed) as error:
            return failed_to_launch(self._record, error)
        return self._starter.launch(self._key, self._record, self._told(launch))

    def _told(self, launch: Launch) -> Launch:
        """Where the replica is to listen."""
        if self._address is None:
            return launch
        return {**launch, "environment": launch["environment"] | self._address.variables}

    def _tend_health(self) -> None:
        plan = self._plan and self._plan["health"]
        if plan and self._launch and self._wanted == "run" and not self._is_ending:
            self._health.tend(plan, self._told(self._launch))
        else:
            self._health.pause()

    def _result(self) -> Result:
        ended = self._ended()
        outcome: Outcome = {**ended[MAIN].outcome}
        outcomes = [result.outcome for result in ended.values()]
        times = [seconds for each in outcomes if (seconds := each.get("cpu_time")) is not None]
        outcome["cpu_time"] = round(sum(times), 6) if times else None
        outcome["peak_memory"] = sum(each.get("peak_memory") or 0 for each in outcomes) or None
        last = max(ended.values(), key=lambda result: (result.boot == BOOT_ID, result.ended))
        return Result(outcome, last.boot, last.ended)


def _check_sidecars(main: Launch, sidecars: dict[str, Launch]) -> None:
    for name, launch in sidecars.items():
        if not is_sidecar_name(name):
            raise NotAllowed(f"{name!r} cannot be the name of a side-car")
        if not launch["command"]:
            raise NotAllowed(f"its side-car {name} has no command")
    # To a cgroup, a share of nothing would mean no limit.
    if sidecars and any(min(each["cpu"], each["memory"]) <= 0 for each in (main, *sidecars.values())):
        raise NotAllowed("its main process and each side-car need some CPU and memory of their own")
