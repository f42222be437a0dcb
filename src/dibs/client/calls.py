"""What the client's calls have in common."""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import quote

from dibs.client.connection import Connection, as_json
from dibs.client.errors import DibsError
from dibs.client.records.jobs import Job
from dibs.client.records.record import Listing, R

Json = dict[str, Any]
Id = Job | str | int
Duration = str | timedelta
Word = str | os.PathLike[str]

PAGE = 2000
# They say who this process is.
_NOT_PASSED_ON = (
    "DIBS_TOKEN",
    "DIBS_SECRET",
    "DIBS_SERVICE",
    "DIBS_REPLICA_",
    "DIBS_DATABASE",
    "DIBS_OIDC_",
    "NOMAD_TOKEN",
)


class Sizes(TypedDict, total=False):
    """As the flags of `dibs submit`, and read by the same rules. None means not given."""

    cpu: float | str | None
    memory: int | str | None
    gpu: float | str | None
    gpu_model: str | None
    cpu_limit: float | str | None
    memory_limit: int | str | None
    pool: str | Sequence[str] | None
    fallback: bool | None
    node_type: str | None
    slots: int | str | None
    time_limit: Duration | None
    priority: str | None
    preempt: str | None


class JobSizes(Sizes, total=False):
    retries: int | str | None
    nodes: int | str | None


class Choices(TypedDict, total=False):
    app: str | None
    profile: str | None
    image: str | None


class Terms(JobSizes, total=False):
    name: str | None
    after: Id | Sequence[Id] | None
    delay: Duration | None


class Options(Terms, Choices, total=False):
    directory: Word | None
    environment: Mapping[str, str] | None
    array: str | range | None
    suspended: bool | None
    immediate: bool | None
    webhook: str | None
    housekeeping: bool | None


class Calls:
    _connection: Connection

    def _object(self, method: str, path: str, query: Mapping[str, object] | None = None, **how: Any) -> Json:
        return dict(self._connection.request(method, path, query=_as_typed(query or {}), **how).json())

    def _list(self, kind: type[R], path: str, query: Mapping[str, object]) -> list[R]:
        return Listing(map(kind, self._connection.request("GET", path, query=_as_typed(query)).json()))

    def _about(self, kind: str, label: str, method: str, action: str = "", **how: Any) -> Json:
        """Of a project or a service. Someone else's is called "owner/name"."""
        owner, _, name = label.rpartition("/")
        return self._object(method, f"/{kind}/{segment(name)}{action}", query={"owner": owner or None}, **how)

    def _newest(self, kind: type[R], path: str, query: Mapping[str, object], limit: int | None) -> list[R]:
        return Listing(map(kind, map(json.loads, self._newest_texts(path, query, limit))))

    def _newest_texts(self, path: str, query: Mapping[str, object], limit: int | None) -> list[str]:
        """These routes write one item to a line, so only the last of each page has to be read."""
        found: list[str] = []
        while (wanted := PAGE if limit is None else min(PAGE, limit - len(found))) > 0:
            paged = {**query, "limit": wanted, "before": json.loads(found[-1])["id"] if found else None}
            items = self._connection.request("GET", path, query=_as_typed(paged)).body.decode()[1:-1]
            page = items.split(",\n") if items else []
            found += page
            if len(page) < wanted:
                break
        return found[::-1]


def _as_typed(query: Mapping[str, object]) -> dict[str, object]:
    """An argument need not be UTF-8."""
    plain = {name: as_json(value) if isinstance(value, timedelta) else value for name, value in query.items()}
    return {name: os.fsencode(value) if isinstance(value, str) else value for name, value in plain.items()}


def id_of(job: Id) -> str:
    if isinstance(job, list | tuple | set):
        raise TypeError("This takes one job or array. Call it for each of them.")
    return job.id if isinstance(job, Job) else str(job).strip()


def ids_of(jobs: Id | Sequence[Id]) -> list[str]:
    return [id_of(jobs)] if isinstance(jobs, Id) else list(map(id_of, jobs))


def with_ids(options: Mapping[str, Any]) -> Json:
    """Jobs in `after` give way to their ids."""
    after = options.get("after")
    return {**options, "after": ids_of(after)} if isinstance(after, Job | list | tuple | range) else dict(options)


def segment(name: str) -> str:
    if not name.strip(". ") or "/" in name:
        raise DibsError("invalid", f"{name!r} cannot be a name here: it is empty or has a /.")
    return quote(os.fsencode(name.strip()))


def words_of(command: Sequence[Word]) -> list[str]:
    if isinstance(command, str):
        message = "A command is a list of words, such as ['python', 'train.py'] or ['sh', '-c', line]."
        raise DibsError("invalid", message)
    return [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in command]


def surroundings(directory: Word | None, environment: Mapping[str, str] | None) -> Json:
    """This process's own, where none are given."""
    if environment is None:
        environment = {
            name: value for name, value in os.environ.items() if name and not name.startswith(_NOT_PASSED_ON)
        }
    try:
        return {"directory": str(Path(directory or ".").absolute()), "environment": dict(environment)}
    except FileNotFoundError:
        raise DibsError("invalid", "The current directory has been removed. Change to one that exists.") from None
