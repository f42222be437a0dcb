"""What a program can ask of Dibs. Answers are the API's JSON, as dictionaries."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote

from dibs.client.connection import Connection, notify
from dibs.client.errors import DibsError
from dibs.home import Home

Json = dict[str, Any]
Id = str | int
Word = str | os.PathLike[str]

FINISHED = ("succeeded", "failed", "cancelled")
PAGE = 2000
IDS_AT_ONCE = 500
LONG_POLL = 30
TAIL_WINDOW = 2**16


class Terms(TypedDict, total=False):
    """As the flags of `dibs submit`, and read by the same rules. None means not given."""

    name: str | None
    cpu: float | str | None
    memory: int | str | None
    gpu: float | str | None
    gpu_model: str | None
    cpu_limit: float | str | None
    memory_limit: int | str | None
    pool: str | None
    time_limit: str | None
    priority: str | None
    preempt: str | None
    retries: int | str | None
    after: Id | Sequence[Id] | None


class Options(Terms, total=False):
    app: str | None
    profile: str | None
    image: str | None
    directory: Word | None
    environment: Mapping[str, str] | None
    array: str | None
    immediate: bool | None


class Client:
    """Talks to `url` (default: DIBS_URL), or else to the personal server in DIBS_HOME, which it starts if need be.

    Every method raises DibsError when it is refused. One client may be used from several threads.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        start_server: bool = True,
        acting_as: str | None = None,
    ) -> None:
        url = (url or os.environ.get("DIBS_URL", "")).strip() or None
        token = (token or os.environ.get("DIBS_TOKEN", "")).strip()
        self._connection = Connection(url, token, Home.from_environment(), start_server=start_server)
        if acting_as is not None:
            self._connection.always_send("Dibs-As", quote(os.fsencode(acting_as)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(
        self, command: Sequence[Word] = (), *, idempotency_key: str | None = None, **options: Unpack[Options]
    ) -> Json:
        """The job starts in this process's directory, with its environment, unless others are given."""
        headers = {"Idempotency-Key": quote(idempotency_key or os.urandom(16).hex())}
        return self._object("POST", "/jobs", body=_spec(command, options), headers=headers)

    def dry_run(self, command: Sequence[Word] = (), **options: Unpack[Options]) -> Json:
        """What submitting would lead to. Nothing is stored."""
        return self._object("POST", "/jobs/dry-run", body=_spec(command, options))

    def job(self, job: Id) -> Json:
        return self._object("GET", _path(job))

    def jobs(
        self,
        ids: Sequence[Id] | None = None,
        *,
        all: bool = False,
        tasks: bool = False,
        user: str | None = None,
        limit: int | None = None,
    ) -> list[Json]:
        """The jobs named, or else the unfinished ones (the latest `limit` of them), oldest first."""
        if ids is None:
            return self._newest("/jobs", {"all": all, "tasks": tasks, "user": user}, limit)
        groups = (ids[start : start + IDS_AT_ONCE] for start in range(0, len(ids), IDS_AT_ONCE))
        return [job for group in groups for job in self._list("/jobs", {"id": list(map(_id_text, group))})]

    def tasks(self, job: Id) -> list[Json]:
        """Of an array, in order. A plain job is its own only task."""
        return self._newest(_path(job, "/tasks"), {}, None)

    def why(self, job: Id) -> Json:
        return self._object("GET", _path(job, "/why"))

    def events(self, job: Id) -> list[Json]:
        steps: list[Json] = []
        while len(page := self._list(_path(job, "/events"), {"skip": len(steps), "limit": PAGE})) == PAGE:
            steps += page
        return steps + page

    def logs(self, job: Id, *, follow: bool = False, tail: int | None = None) -> Iterator[bytes]:
        """Its output so far, or the last `tail` lines of it; with `follow`, then the rest, until it has finished."""
        offset = 0
        if tail is not None:
            text, offset = self._tail(job, tail)
            yield text
        whole = True
        while True:
            start = offset
            data, offset, progress = self._read_log(job, start, LONG_POLL if follow else 0)
            if whole and len(data) != offset - start:
                whole = False
                notify(f"Some output of job {job} was dropped for logs.max_size. Write large results to a file.")
            if data:
                yield data
            if progress == "ended" or (progress == "open" and not follow):
                return

    def wait(self, job: Id, timeout: float | None = None) -> Json:
        """Returns the job once it has finished, however that went, or as it stands when the timeout is up."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            patience = max(0, min(LONG_POLL, deadline - time.monotonic()))
            found = self._object("GET", _path(job), query={"wait": f"{patience:.3f}"}, patient=timeout is None)
            if found["state"] in FINISHED or time.monotonic() >= deadline:
                return found

    def cancel(self, job: Id) -> Json:
        return self._object("POST", _path(job, "/cancel"))

    def suspend(self, job: Id) -> Json:
        return self._object("POST", _path(job, "/suspend"))

    def resume(self, job: Id) -> Json:
        return self._object("POST", _path(job, "/resume"))

    def retry(self, job: Id, *, failed: bool = False) -> Json:
        """With `failed`, only the tasks that failed."""
        return self._object("POST", _path(job, "/retry"), query={"failed": failed}, repeatable=False)

    def update(self, job: Id, **changes: Unpack[Terms]) -> Json:
        return self._object("PATCH", _path(job), body=changes)

    def nodes(self) -> list[Json]:
        return self._list("/nodes", {})

    def policy(self) -> Json:
        return self._object("GET", "/policy")

    def apply_policy(self, text: str, file_name: str = "policy") -> Json:
        return self._object("PUT", "/policy", body={"text": text, "file_name": file_name})

    def profiles(self) -> list[Json]:
        """The ones that you may use, as they come out on today's nodes."""
        return self._list("/profiles", {})

    def generate_profiles(self, **source: object) -> list[Json]:
        """Cuts nodes into shares. Like the next two, it changes nothing."""
        return list(self._connection.request("POST", "/profiles/generate", body=source).json())

    def import_profiles(self, text: str, file_name: str = "profileList") -> Json:
        return self._object("POST", "/profiles/import", body={"text": text, "file_name": file_name})

    def export_profiles(self) -> Json:
        return self._object("GET", "/profiles/export")

    def usage(self, *, by: str = "user", since: str | None = None, until: str | None = None) -> Json:
        """By user, group or app, with advice from measured use."""
        return self._object("GET", "/usage", query={"by": by, "since": since, "until": until})

    def create_token(self, *, name: str | None = None, expires_in: str | None = None) -> Json:
        """The answer's `token` cannot be had again."""
        return self._object("POST", "/tokens", body={"name": name, "expires_in": expires_in}, repeatable=False)

    def tokens(self, *, all: bool = False) -> list[Json]:
        return self._list("/tokens", {"all": all})

    def expire_token(self, token_id: str, *, expires_in: str | None = None) -> Json:
        return self._object("POST", f"/tokens/{_segment(token_id)}/expire", body={"expires_in": expires_in})

    def revoke_token(self, token_id: str) -> Json:
        return self._object("POST", f"/tokens/{_segment(token_id)}/revoke")

    def server(self) -> Json:
        return self._object("GET", "/server")

    def stop_server(self) -> Json:
        """Running jobs go on, and the next server adopts them."""
        return self._object("POST", "/server/stop", repeatable=False)

    def _object(self, method: str, path: str, **how: Any) -> Json:
        return dict(self._connection.request(method, path, **how).json())

    def _list(self, path: str, query: Mapping[str, object]) -> list[Json]:
        return list(self._connection.request("GET", path, query=query).json())

    def _newest(self, path: str, query: Mapping[str, object], limit: int | None) -> list[Json]:
        found: list[Json] = []
        while (wanted := PAGE if limit is None else min(PAGE, limit - len(found))) > 0:
            page = self._list(path, {**query, "limit": wanted, "before": found[-1]["id"] if found else None})
            found += page
            if len(page) < wanted:
                break
        return found[::-1]

    def _read_log(self, job: Id, offset: int, patience: float) -> tuple[bytes, int, str]:
        query = {"offset": offset, "wait": patience}
        reply = self._connection.request("GET", _path(job, "/log"), query=query, patient=patience > 0)
        return reply.body, int(reply.headers["Dibs-Next-Offset"]), reply.headers["Dibs-Log"]

    def _tail(self, job: Id, lines: int) -> tuple[bytes, int]:
        """Looks ever further back from the end, until it has enough lines or the whole log."""
        window = TAIL_WINDOW
        while True:
            text, offset, progress = self._read_log(job, -window, 0)
            while progress == "more" and len(text) < 2 * window:
                data, offset, progress = self._read_log(job, offset, 0)
                text += data
            pieces = text.removesuffix(b"\n").rsplit(b"\n", lines)
            if len(pieces) > lines:
                return text[len(pieces[0]) + 1 :], offset
            if window >= offset:
                return text, offset
            window *= 8


def _segment(name: str) -> str:
    if not name.strip(". ") or "/" in name:
        raise DibsError("invalid", f"{name!r} cannot be a name here: it is empty or has a /.")
    return quote(os.fsencode(name.strip()))


def _id_text(job: Id) -> bytes:
    return os.fsencode(str(job).strip())


def _path(job: Id, action: str = "") -> str:
    text = _id_text(job)
    if not text or b"/" in text:
        raise DibsError("unknown_job", f"{job!r} is not a job id. An id looks like 12, or 12_3 for a task of an array.")
    return f"/jobs/{quote(text)}{action}"


def _spec(command: Sequence[Word], options: Options) -> Json:
    if isinstance(command, str):
        raise DibsError(
            "invalid", "A command is a list of words, such as ['python', 'train.py'] or ['sh', '-c', line]."
        )
    environment = options.get("environment")
    if environment is None:
        environment = {name: value for name, value in os.environ.items() if name and name != "DIBS_TOKEN"}
    try:
        directory = str(Path(options.get("directory") or ".").absolute())
    except FileNotFoundError:
        raise DibsError("invalid", "The current directory has been removed. Change to one that exists.") from None
    return {**options, "command": list(map(str, command)), "directory": directory, "environment": dict(environment)}
