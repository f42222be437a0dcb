"""What a home holds of work that was done after a backup, and which the backup therefore does not know."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dibs.backends import old_logs
from dibs.backends.local.backend import LocalBackend
from dibs.backends.local.capacity import Declared
from dibs.backends.local.launcher import processes
from dibs.backends.local.launcher.spool import BOOT_ID, Record, stamp_of
from dibs.core.events import AttemptExited, Order, Report
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal
from dibs.home import Home
from dibs.server.auth.people import user_name
from dibs.store.upkeep.restored import AttemptsMade

TIME_TO_KILL = 30

# As the spool names an attempt's records, and a cluster's folder its logs.
_OF_AN_ATTEMPT = re.compile(r"(?:attempt|health)\.([0-9]+)|([0-9]+)(?:-.*)?")


class LaterWork(NamedTuple):
    in_the_way: list[Path]  # A new attempt would be given the same name.
    jobs: set[JobId]  # Whose those are.
    unsettled: list[AttemptId]  # On this machine, with no end on record.
    running: list[AttemptId]  # Those of them that still have processes.


def _folders_of_jobs(home: Home) -> list[Path]:
    return [folder for folder in (home.spool / "jobs", *home.cluster_logs.glob("*/")) if folder.is_dir()]


def highest_number_in(home: Home) -> int:
    return max(map(old_logs.highest_number_in, _folders_of_jobs(home)), default=0)


def highest_number_logged(home: Home) -> int:
    """The event log also tells of jobs that never started."""
    with suppress(FileNotFoundError):
        return max(map(int, re.findall(rb'^\{"job": "([0-9]+)', home.event_log.read_bytes(), re.MULTILINE)), default=0)
    return 0


def find(home: Home, attempts_made: AttemptsMade, may_be_named: Collection[int]) -> LaterWork:
    """`may_be_named` has the numbers of the submissions that the backup has."""
    found = LaterWork([], set(), [], [])
    for job, directory in _directories(home):
        made = _known_in(directory, attempts_made.get(job, {}))
        later = {path: number for path, number in _parts(directory) if number > made}
        for number in set(later.values()):
            records = [Record(str(folder), number).read() for folder in {path.parent for path in later}]
            if any("claimed" in facts and "result" not in facts for facts in records):
                found.unsettled.append(AttemptId(job, number))
            if any(map(_is_running, records)):
                found.running.append(AttemptId(job, number))
        if job.number in may_be_named and (later or not made):
            found.jobs.add(job)
            found.in_the_way.extend(later if made else [directory])
    return found


def _known_in(directory: Path, starts: Mapping[int, float]) -> int:
    """The last of a job's attempts, or the last before the folder has some other run under the same number."""
    stamps = {number: Record(str(directory), number).read().get("stamp") for number in starts}
    others = [number for number, stamp in stamps.items() if stamp not in (None, stamp_of(starts[number]))]
    return min(others) - 1 if others else max(starts, default=0)


def of_another_site(home: Home) -> LaterWork:
    """All of it has to go, since two sites give out the same numbers."""
    return find(home, {}, ())._replace(in_the_way=[directory for _, directory in _directories(home)])


def move_known(source: Home, home: Home, attempts_made: AttemptsMade) -> None:
    """The records and logs of the attempts that were made, wherever `home` has none of its own."""
    for job, directory in list(_directories(source)):
        if not (made := _known_in(directory, attempts_made.get(job, {}))):
            continue
        new = home.path / directory.relative_to(source.path)
        if new.exists():
            _move_parts(directory, new, range(1, made + 1))
        else:  # Whole, so that it keeps its owner and mode.
            shutil.move(directory, new)
            _move_parts(new, directory, range(made + 1, sys.maxsize))


def _move_parts(directory: Path, to: Path, attempts: range) -> None:
    for path, number in list(_parts(directory)):
        if number in attempts and not (new := to / path.relative_to(directory)).exists():
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, new)


def _directories(home: Home) -> Iterator[tuple[JobId, Path]]:
    for folder in _folders_of_jobs(home):
        for directory in folder.glob("*/"):
            with suppress(ValueError):
                yield JobId.parse(directory.name), directory


def _parts(directory: Path) -> Iterator[tuple[Path, int]]:
    for path in directory.iterdir():
        if path.name.startswith("sidecar."):
            yield from _parts(path)
        elif match := _OF_AN_ATTEMPT.fullmatch(path.name):
            yield path, int(match[1] or match[2])


def _is_running(facts: Mapping[str, str]) -> bool:
    boot, *shim = facts.get("claimed", "none").split()
    return boot == BOOT_ID and "result" not in facts and processes.start_time(int(shim[0])) == int(shim[1])


async def stop(home: Home, attempts: Collection[AttemptId]) -> None:
    """As a cancel would, with the usual grace."""
    policy, left, done = Policy(), set(attempts), asyncio.Event()

    def on_report(report: Report) -> None:
        if isinstance(report, AttemptExited):
            left.discard(AttemptId(report.job, report.attempt))
            if not left:
                done.set()

    backend = LocalBackend(home.spool, Declared(), user_name(os.geteuid()), use_cgroups=False)
    await backend.open(policy, on_report)
    try:
        for attempt in attempts:
            backend.obey(Order(backend.name, *attempt, Wanted.STOP, policy.scheduling.grace), None)
        await asyncio.wait_for(done.wait(), policy.scheduling.grace + TIME_TO_KILL)
    except TimeoutError:
        raise Refusal("unavailable", f"Job {min(left).job} could not be stopped, so nothing was restored.") from None
    finally:
        await backend.close()
