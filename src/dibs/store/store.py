"""What the one writer asks of the database: to save a batch, and to give back what is not in memory."""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Executable,
    RowMapping,
    Table,
    bindparam,
    exists,
    func,
    select,
    text,
    tuple_,
    union,
)
from sqlalchemy.dialects.sqlite import insert

from dibs.core.accounting.metering import Days
from dibs.core.accounting.periods import LONGEST_PERIOD
from dibs.core.growth.model import Raise
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import UNFINISHED, Job, JobState, Submission
from dibs.core.nodes.model import Drain
from dibs.core.scheduling.fairness import Usage
from dibs.core.state.model import State
from dibs.store import commits
from dibs.store.database import Database, revision_of
from dibs.store.jobs import loading
from dibs.store.records import Origin, PolicyVersion
from dibs.store.schema import (
    NOT_YET_QUEUED,
    attempts,
    clock_offsets,
    drains,
    environments,
    events,
    jobs,
    lost_numbers,
    namespaces,
    policies,
    raises,
    retention_marks,
    services,
    signing_keys,
    submissions,
    usage,
)
from dibs.store.sqlite import SQLite
from dibs.store.tables import daily_use

_BY_KEY = select(submissions.c.number, submissions.c.fingerprint).where(
    submissions.c.user == bindparam("user"), submissions.c.idempotency_key == bindparam("key")
)
_ORIGIN = (
    select(submissions, environments.c.variables).join(environments).where(submissions.c.number == bindparam("number"))
)
_WITH_WORK_LEFT = union(
    select(jobs.c.number).where(jobs.c.finished.is_(None)),
    select(services.c.revision).where(~services.c.is_over),
    select(submissions.c.number).where(submissions.c.service.is_not(None), submissions.c.came_up.is_(None)),
)
_NOT_YET_QUEUED = select(func.count().label("jobs")).select_from(jobs).where(text(NOT_YET_QUEUED))
_HAS_PROCESSES = exists().where(
    attempts.c.number == jobs.c.number, attempts.c.task == jobs.c.task, attempts.c.ended.is_(None)
)
_TO_BE_RESUMED = (
    select(func.count().label("jobs"))
    .where(jobs.c.state == JobState.SUSPENDED, (jobs.c.nodes == 1) | (jobs.c.task == 0))
    .where(~_HAS_PROCESSES)
)
_BY_STATE = select(jobs.c.state, func.count()).where(jobs.c.state.in_(sorted(UNFINISHED))).group_by(jobs.c.state)
# A page at a time, since PostgreSQL's driver holds a whole answer in memory.
_NEXT_UNFINISHED = (
    loading.JOBS.where(jobs.c.finished.is_(None))
    .where(tuple_(jobs.c.number, jobs.c.task) > tuple_(bindparam("last_number"), bindparam("last_task")))
    .order_by(jobs.c.number, jobs.c.task)
    .limit(2000)
)
_LAST_NUMBERS = select(
    select(func.max(submissions.c.number)).scalar_subquery(),
    select(retention_marks.c.mark).where(retention_marks.c.kind == "jobs").scalar_subquery(),
    select(func.max(lost_numbers.c.last)).scalar_subquery(),
)

ORIGINS_KEPT = 64


def open_database(location: Path | str) -> Database:
    """A SQLite file or PostgreSQL's URL, brought up to this release's schema."""
    if isinstance(location, Path):
        return SQLite(location)
    from dibs.store.postgresql.database import PostgreSQL

    database = PostgreSQL(location)
    database.migrate()
    return database


class Store:
    """On PostgreSQL any call may raise Unreachable, and the next one connects again."""

    def __init__(self, location: Path | str | Database, just_read: list[Submission] | None = None) -> None:
        """A database that is open already is taken as it is. `just_read` is the first answer of `unfinished`."""
        self._just_read = just_read  # A long queue takes seconds to read.
        self._database = location if isinstance(location, Database) else open_database(location)
        self._epoch: int | None = None
        self._origins: dict[int, Origin] = {}  # Most launches are of a job that just came in, or of an array's task.
        self._last_environment: Mapping[str, str] | None = None  # It is stored, and likely to come again.

    def close(self) -> None:
        self._database.close()

    def revision(self) -> str | None:
        with self._database.connected() as connection:
            return revision_of(connection)

    def lead(self, epoch: int | None) -> None:
        """On PostgreSQL a commit raises Deposed unless the epoch given here is the election's current one."""
        self._epoch = epoch
        self.forget_origins()

    def forget_origins(self) -> None:
        """For when submissions are removed, or may have been by another leader: environments go with them."""
        self._origins.clear()
        self._last_environment = None

    def commit(self, state: State, additions: commits.Additions) -> bool:
        """Whether there was anything to write."""
        chunks = commits.chunks(state, additions, self._last_environment)
        if first := next(chunks, None):
            self._database.write(chain([first], chunks), self._epoch)
        for number, origin in additions.origins.items():
            self._keep(number, origin)
            self._last_environment = origin.environment
        return first is not None

    def read(self, query: Executable, **parameters: Any) -> Sequence[RowMapping]:
        return self._database.read(query, parameters)

    def read_tuples(self, query: Executable, **parameters: Any) -> Sequence[Sequence[Any]]:
        """Quicker, where there are many."""
        return self._database.read_tuples(query, parameters)

    def unfinished(self) -> list[Submission]:
        """Each submission that has work left, holding just its unfinished jobs."""
        just_read, self._just_read = self._just_read, None
        if just_read is not None:
            return just_read
        found = self._submissions(_WITH_WORK_LEFT, jobs.c.task > NO_TASK)
        last = JobId(0)
        while page := self.read_tuples(_NEXT_UNFINISHED, last_number=last.number, last_task=last.task):
            for job in map(loading.job_from, page):
                submission, last = found[job.id.number], job.id
                submission.jobs[last.task] = job
                if last.task == NO_TASK:
                    submission.counts[job.state] = 1
        return list(found.values())

    def submission(self, number: int) -> Submission | None:
        """Without its jobs."""
        return self._submissions([number]).get(number)

    def _submissions(self, numbers: Any, *counted: ColumnElement[bool]) -> dict[int, Submission]:
        gates = loading.SUBMISSIONS.where(submissions.c.number.in_(numbers)).order_by(submissions.c.number)
        found = {each.number: each for each in map(loading.submission_from, self.read_tuples(gates))}
        key = jobs.c["number", "state"]
        tally = select(*key, func.count()).where(jobs.c.number.in_(numbers), *counted).group_by(*key).order_by(*key)
        for number, state, count in self.read_tuples(tally):
            found[number].counts[JobState(state)] = count
        return found

    def finished_jobs(self, job_id: JobId) -> list[Job]:
        """One job, or those of a whole array."""
        query = loading.JOBS.where(jobs.c.number == job_id.number, jobs.c.finished.is_not(None)).order_by(jobs.c.task)
        if job_id.task != NO_TASK:
            query = query.where(jobs.c.task == job_id.task)
        return list(map(loading.job_from, self.read_tuples(query)))

    def origin(self, number: int) -> Origin:
        if number not in self._origins:
            (row,) = self.read(_ORIGIN, number=number)
            self._keep(
                number, Origin(*(row["variables" if name == "environment" else name] for name in Origin._fields))
            )
        return self._origins[number]

    def _keep(self, number: int, origin: Origin) -> None:
        self._origins[number] = origin
        if len(self._origins) > ORIGINS_KEPT:
            del self._origins[next(iter(self._origins))]

    def submitted_under(self, user: str, key: str) -> tuple[int, str | None] | None:
        """The number and fingerprint of what the user has submitted with this idempotency key."""
        found = self._database.look_up(_BY_KEY, {"user": user, "key": key})
        return (found[0][0], found[0][1]) if found else None

    def not_yet_queued(self) -> int:
        """How many jobs wait for another job, a place in their array or a time, or to be resumed before they start."""
        return sum(int(self.read(query)[0]["jobs"]) for query in (_NOT_YET_QUEUED, _TO_BE_RESUMED))

    def unfinished_by_state(self) -> dict[JobState, int]:
        return {JobState(state): count for state, count in self.read_tuples(_BY_STATE)}

    def last_number(self) -> int:
        """That has ever been given out, though retention or a restore may have taken its job."""
        return max(number or 0 for number in self.read_tuples(_LAST_NUMBERS)[0])

    def usage(self) -> dict[str, Usage]:
        found = self.read(select(usage).order_by(usage.c.account))
        return {row["account"]: Usage(row["value"], row["at"]) for row in found}

    def spent(self, today: int) -> dict[str, Days]:
        """By user, as far back as a budget looks."""
        spent: dict[str, dict[int, dict[str, int]]] = defaultdict(dict)
        for row in self.read(daily_use.summed(range(today - LONGEST_PERIOD, today + 1), "user", "day")):
            spent[row["user"]][row["day"]] = {"cpu": row["cpu"], "gpu": row["gpu"]}
        return dict(spent)

    def raises(self) -> dict[int, Raise]:
        found = self.read(select(raises).order_by(raises.c.number))
        return {row["number"]: Raise(**row)._replace(known=frozenset(row["known"])) for row in found}

    def drains(self) -> dict[str, Drain]:
        found = self.read(select(drains).order_by(drains.c.node))
        return {row["node"]: Drain(*(row[name] for name in Drain._fields)) for row in found}

    def policy(self) -> PolicyVersion | None:
        latest = self.read(select(policies).order_by(policies.c.version.desc()).limit(1))
        return PolicyVersion(*latest[0].values()) if latest else None

    def last_moment(self) -> float:
        latest = self.read(select(events.c.at).order_by(events.c.id.desc()).limit(1))
        return latest[0]["at"] if latest else 0

    def clock_offset(self, boot_id: str, proposed: float) -> float:
        """The first offset proposed in a boot stands for all of it."""
        return float(self._first_proposed(clock_offsets, boot_id, proposed))

    def signing_key(self, purpose: str) -> bytes:
        return bytes.fromhex(self._first_proposed(signing_keys, purpose, secrets.token_hex(32)))

    def site_id(self) -> str:
        """No secret, and the same in every backup of one site."""
        return self.signing_key("site").hex()[:8]

    def claim_namespace(self, backend: str, namespace: str) -> str:
        """Returns the site's, which changes only while it has no live attempt there."""
        live = select(attempts).where(attempts.c.backend == backend, attempts.c.ended.is_(None)).exists()
        change = namespaces.update().where(namespaces.c.backend == backend, ~live).values(namespace=namespace)
        with self._database.connected() as connection:
            connection.execute(change)
        return str(self._first_proposed(namespaces, backend, namespace))

    def _first_proposed(self, table: Table, key: str, proposed: object) -> Any:
        key_column, value_column = table.c
        known = select(value_column).where(key_column == key)
        with self._database.connected() as connection:
            if (found := connection.scalar(known)) is not None:
                return found
            connection.execute(insert(table).values((key, proposed)).on_conflict_do_nothing())
            return connection.scalar(known)
