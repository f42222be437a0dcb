"""Past work as JSON, in the core's units. Only what bears on scheduling is copied: no command, path or variable."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from dibs.core.admission.requests import Choice
from dibs.core.events import Changes
from dibs.core.nodes.spec import Gpu, NodeSpec, Role
from dibs.core.resources import BackendName, Feature

Row = Mapping[Any, Any]

_SCHEDULING_KEYS = {*Changes.__annotations__, *Choice._fields, "listen"}


class AttemptRecord(TypedDict):
    node: str
    started: float
    ended: float | None
    metered: float
    ran_for: float
    stop_cause: str | None


class JobRecord(TypedDict):
    """`retried` has the times at which that was done by hand, and `updated` the settings that were changed."""

    task: int
    name: str
    cpu: int
    gpu: int
    nodes: int
    state: str
    cause: str | None
    submitted: float
    finished: float | None
    paused: bool
    failures: int
    peak_memory: int | None
    retried: list[float]
    updated: list[str]
    attempts: list[AttemptRecord]
    terms: NotRequired[dict[str, Any]]  # Only where a replay needs what the request came to.


class SubmissionRecord(TypedDict):
    number: int
    user: str
    is_service: bool
    asked: dict[str, Any] | None
    after: list[str]
    limit: int | None
    jobs: list[JobRecord]


class Setting(TypedDict):
    """`is_shortened` says that the period begins later than was asked. `unread` counts older jobs that are missing."""

    since: float
    until: float
    is_shortened: bool
    unread: int
    policy: str
    nodes: list[dict[str, Any]]
    outside_groups: dict[str, list[str]]
    spent: dict[str, dict[str, dict[str, int]]]  # By user, day and resource, up to the day on which the period begins.


class History(Setting):
    """A submission with many tasks may come in several parts."""

    submissions: list[SubmissionRecord]


def submission_record(row: Row) -> SubmissionRecord:
    recipe = row["recipe"]
    return {
        "number": row["number"],
        "user": row["user"],
        "is_service": recipe is not None,
        "asked": row["asked"] if recipe is None else _scheduling_part_of(recipe),
        "after": row["after"],
        "limit": row["task_limit"],
        "jobs": [],
    }


def _scheduling_part_of(recipe: Mapping[str, Any]) -> dict[str, Any]:
    sidecars = recipe.get("sidecars", {}).values()
    sizes = [{key: each[key] for key in ("cpu", "memory") if key in each} for each in sidecars]
    return {key: value for key, value in recipe.items() if key in _SCHEDULING_KEYS} | {"sidecars": sizes}


def job_record(row: Row, attempts: list[AttemptRecord], marks: Sequence[Row]) -> JobRecord:
    updates = (mark["reason"]["details"].get("fields", ()) for mark in marks if mark["kind"] == "updated")
    return {
        "task": row["task"],
        "name": row["name"],
        "cpu": row["cpu"],
        "gpu": row["gpu"],
        "nodes": row["nodes"],
        "state": row["state"],
        "cause": row["reason"] and row["reason"]["code"],
        "submitted": row["submitted"],
        "finished": row["finished"],
        "paused": row["paused"],
        "failures": row["failures"],
        "peak_memory": row["peak_memory"],
        "retried": [mark["at"] for mark in marks if mark["kind"] == "retried"],
        "updated": sorted({field for fields in updates for field in fields}),
        "attempts": attempts,
    }


def attempt_record(row: Row, now: float) -> AttemptRecord:
    last_turn = (row["ended"] or now) - row["turn_started"] if row["has_cpu"] else 0
    return {
        "node": row["node"],
        "started": row["started"],
        "ended": row["ended"],
        "metered": row["metered"],
        "ran_for": row["ran_before"] + max(0, last_turn),
        "stop_cause": row["stop_cause"],
    }


def node_record(spec: NodeSpec) -> dict[str, Any]:
    """What it offers, without what is so just now."""
    plain = ("name", "cpu", "memory", "gpus", "node_type", "labels", "role", "backend")
    return {name: getattr(spec, name) for name in plain} | {"lacks": sorted(spec.lacks)}


def node_from(record: Mapping[str, Any]) -> NodeSpec:
    return NodeSpec(
        name=record["name"],
        cpu=record["cpu"],
        memory=record["memory"],
        gpus=tuple(Gpu(*each) for each in record["gpus"]),
        node_type=record["node_type"],
        labels=tuple(map(tuple, record["labels"])),
        role=Role(record["role"]),
        backend=BackendName(record["backend"]),
        lacks=frozenset(map(Feature, record["lacks"])),
    )
