"""The client's calls about jobs."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, Unpack
from urllib.parse import quote

from dibs.client.calls import (
    PAGE,
    Calls,
    Id,
    Json,
    Options,
    Terms,
    Word,
    id_of,
    ids_of,
    surroundings,
    with_ids,
    words_of,
)
from dibs.client.connection import notify
from dibs.client.errors import DibsError, failure_of
from dibs.client.logs import Piece, pieces_so_far, pieces_to_come, start_of_tail
from dibs.client.records.jobs import DryRun, Event, Job, Why
from dibs.client.records.record import Listing

FINISHED = ("succeeded", "failed", "cancelled")
IDS_AT_ONCE = 500
LONG_POLL = 30


class JobCalls(Calls):
    def submit(
        self, command: Sequence[Word] = (), *, idempotency_key: str | None = None, **options: Unpack[Options]
    ) -> Job:
        """The job starts in this process's directory, with its environment, unless others are given."""
        headers = {"Idempotency-Key": quote(idempotency_key or os.urandom(16).hex())}
        return Job(self._object("POST", "/jobs", body=_spec(command, options), headers=headers))

    def dry_run(self, command: Sequence[Word] = (), **options: Unpack[Options]) -> DryRun:
        """What submitting would lead to. Nothing is stored."""
        return DryRun(self._object("POST", "/jobs/dry-run", body=_spec(command, options)))

    def job(self, job: Id) -> Job:
        return Job(self._object("GET", _path(job)))

    def jobs(
        self,
        ids: Id | Sequence[Id] | None = None,
        *,
        all: bool = False,
        tasks: bool = False,
        user: str | None = None,
        limit: int | None = None,
    ) -> list[Job]:
        """The jobs named, or else the unfinished ones (the latest `limit` of them), oldest first."""
        if ids is None:
            return self._newest(Job, "/jobs", {"all": all, "tasks": tasks, "user": user}, limit)
        if tasks or user is not None or limit is not None:
            raise TypeError("`ids` names the very jobs, so it goes with none of tasks, user and limit.")
        groups = _in_groups(ids_of(ids))
        return Listing(
            job for group in groups for job in self._list(Job, "/jobs", {"id": list(map(os.fsencode, group))})
        )

    def tasks(self, job: Id) -> list[Job]:
        """Of an array, in order. A plain job is its own only task."""
        return self._newest(Job, _path(job, "/tasks"), {}, None)

    def why(self, job: Id) -> Why:
        return Why(self._object("GET", _path(job, "/why")))

    def events(self, job: Id) -> list[Event]:
        found: list[Event] = []
        while len(page := self._list(Event, _path(job, "/events"), {"skip": len(found), "limit": PAGE})) == PAGE:
            found += page
        return Listing(found + page)

    def logs(
        self, job: Id, *, follow: bool = False, tail: int | None = None, sidecar: str | None = None
    ) -> Iterator[bytes]:
        """Its output so far, or the last `tail` lines of it; with `follow`, then the rest, until it has finished."""
        read, offset, has_told = partial(self._read_log, job, sidecar), 0, False
        if tail is not None:
            text, offset = start_of_tail(read, tail)
            yield text
        pieces = pieces_to_come(partial(read, patience=LONG_POLL), offset) if follow else pieces_so_far(read, offset)
        for piece in pieces:
            if piece.has_gap and not has_told:
                has_told = True
                notify(
                    f"Some output of job {id_of(job)} was dropped, and its log says why. Write large results to a file."
                )
            if piece.data:
                yield piece.data

    def output(self, job: Id, *, tail: int | None = None, sidecar: str | None = None) -> str:
        """What `logs` has so far, as text."""
        return b"".join(self.logs(job, tail=tail, sidecar=sidecar)).decode(errors="replace")

    def wait(self, job: Id, *, timeout: float | timedelta | None = None, check: bool = False) -> Job:
        """Returns the job once it has finished, however that went, or as it stands when the timeout is up.

        With `check`, it returns only a job that has succeeded, and otherwise raises JobFailed or TimeoutError.
        """
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        while True:
            patience = max(0, min(LONG_POLL, deadline - time.monotonic()))
            found = Job(self._object("GET", _path(job), query={"wait": f"{patience:.3f}"}, patient=timeout is None))
            if found.state in FINISHED or time.monotonic() >= deadline:
                break
        if check and found.state != "succeeded":
            raise (
                failure_of(found)
                if found.state in FINISHED
                else TimeoutError(f"Job {found.id} is still {found.state}.")
            )
        return found

    def watch(self, job: Id) -> Iterator[Job]:
        """The job as it stands, and then within a second of each change of its state or reason, until it finishes."""
        found = Job(self._object("GET", _path(job), patient=True))
        yield found
        while found["state"] not in FINISHED:
            before, found = found, Job(self._object("GET", _path(job), query={"wait": 1}, patient=True))
            if any(found[key] != before[key] for key in ("state", "reason")):
                yield found

    def cancel(self, job: Id) -> Job:
        return Job(self._object("POST", _path(job, "/cancel")))

    def suspend(self, job: Id) -> Job:
        return Job(self._object("POST", _path(job, "/suspend")))

    def resume(self, job: Id) -> Job:
        return Job(self._object("POST", _path(job, "/resume")))

    def retry(self, job: Id, *, failed: bool = False, running: bool = False) -> Job:
        """With `failed`, only the tasks that failed. Or with `running`, what is running starts over too."""
        query = {"failed": failed, "running": running}
        return Job(self._object("POST", _path(job, "/retry"), query=query, repeatable=False))

    def signal(self, job: Id, signal: str | int, *, all_processes: bool = False, having: str | None = None) -> Job:
        """To its command; or to every process; or to each that started with the variable `having`."""
        body = {"signal": signal, "all_processes": all_processes, "having": having}
        return Job(self._object("POST", _path(job, "/signal"), body=body, repeatable=False))

    def update(self, job: Id, **changes: Unpack[Terms]) -> Job:
        return Job(self._object("PATCH", _path(job), body=with_ids(changes)))

    def _read_log(self, job: Id, sidecar: str | None, offset: int, patience: float = 0) -> Piece:
        query = {"offset": offset, "wait": patience, "sidecar": sidecar and os.fsencode(sidecar)}
        reply = self._connection.request("GET", _path(job, "/log"), query=query, patient=patience > 0)
        return Piece(offset, reply.body, int(reply.headers["Dibs-Next-Offset"]), reply.headers["Dibs-Log"])


class ManyJobs(Calls):
    """For whoever follows thousands of jobs. These calls wait for a server that has gone away."""

    def __init__(self, client: Calls) -> None:
        self._connection = client._connection

    def finished_among(self, ids: Sequence[str]) -> Iterator[Job]:
        for group in _in_groups(ids):
            if finished := [job.id for job in self._read({"id": group, "field": "state"}) if job.state in FINISHED]:
                yield from self._read({"id": finished})

    def cancel(self, ids: Sequence[str]) -> None:
        """The last first, so that none starts in the room that an earlier one has left."""
        for group in _in_groups(ids[::-1]):
            self._connection.request("POST", "/jobs/cancel", body={"ids": group}, patient=True)

    def _read(self, query: Json) -> list[Job]:
        return list(map(Job, self._connection.request("GET", "/jobs", query=query, patient=True).json()))


def exit_status(job: Mapping[str, Any]) -> int:
    """For a command that stands for a finished job. One that was stopped may well have exited with 0."""
    return 0 if job["state"] == "succeeded" else int(job["exit_code"] or 1)


def _in_groups(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + IDS_AT_ONCE] for start in range(0, len(ids), IDS_AT_ONCE))


def _path(job: Id, action: str = "") -> str:
    text = os.fsencode(id_of(job))
    if not text or b"/" in text:
        raise DibsError("unknown_job", f"{job!r} is not a job id. An id looks like 12, or 12_3 for a task of an array.")
    return f"/jobs/{quote(text)}{action}"


def _as_array(indexes: range) -> str:
    if not indexes:
        raise DibsError("invalid", f"An array needs at least one task, and {indexes} is empty.")
    first, last = sorted((indexes[0], indexes[-1]))
    return f"{first}-{last}:{abs(indexes.step)}"


def _spec(command: Sequence[Word], options: Options) -> Json:
    if isinstance(indexes := options.get("array"), range):
        options = options | {"array": _as_array(indexes)}
    return {
        **with_ids(options),
        "command": words_of(command),
        **surroundings(options.get("directory"), options.get("environment")),
    }
