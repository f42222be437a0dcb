"""What the client's calls have in common."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import quote

from dibs.client.connection import Connection
from dibs.client.errors import DibsError

Json = dict[str, Any]
Id = str | int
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
    instance_type: str | None
    slots: int | str | None
    nodes: int | str | None
    time_limit: str | None
    priority: str | None
    preempt: str | None
    retries: int | str | None


class Choices(TypedDict, total=False):
    app: str | None
    profile: str | None
    image: str | None


class Terms(Sizes, total=False):
    name: str | None
    after: Id | Sequence[Id] | None


class Options(Terms, Choices, total=False):
    directory: Word | None
    environment: Mapping[str, str] | None
    array: str | None
    delay: str | None
    suspended: bool | None
    immediate: bool | None
    housekeeping: bool | None


class Calls:
    _connection: Connection

    def _object(self, method: str, path: str, query: Mapping[str, object] | None = None, **how: Any) -> Json:
        return dict(self._connection.request(method, path, query=_as_typed(query or {}), **how).json())

    def _list(self, path: str, query: Mapping[str, object]) -> list[Json]:
        return list(self._connection.request("GET", path, query=_as_typed(query)).json())

    def _about(self, kind: str, label: str, method: str, action: str = "", **how: Any) -> Json:
        """Of a project or a service. Someone else's is called "owner/name"."""
        owner, _, name = label.rpartition("/")
        return self._object(method, f"/{kind}/{segment(name)}{action}", query={"owner": owner or None}, **how)

    def _newest(self, path: str, query: Mapping[str, object], limit: int | None) -> list[Json]:
        return list(map(json.loads, self._newest_texts(path, query, limit)))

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
    return {name: os.fsencode(value) if isinstance(value, str) else value for name, value in query.items()}


def segment(name: str) -> str:
    if not name.strip(". ") or "/" in name:
        raise DibsError("invalid", f"{name!r} cannot be a name here: it is empty or has a /.")
    return quote(os.fsencode(name.strip()))


def words_of(command: Sequence[Word]) -> list[str]:
    if isinstance(command, str):
        message = "A command is a list of words, such as ['python', 'train.py'] or ['sh', '-c', line]."
        raise DibsError("invalid", message)
    return list(map(str, command))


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
