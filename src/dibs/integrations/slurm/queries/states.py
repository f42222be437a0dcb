"""A job's state and reason, in Slurm's words."""

from collections.abc import Iterable

from dibs.client.calls import Json
from dibs.core.reasons import suggestion_among
from dibs.integrations.slurm.options import invalid

UNFINISHED = {"PENDING": "PD", "RUNNING": "R", "SUSPENDED": "S", "COMPLETING": "CG"}
FINISHED = {
    "COMPLETED": "CD",
    "CANCELLED": "CA",
    "FAILED": "F",
    "TIMEOUT": "TO",
    "NODE_FAIL": "NF",
    "OUT_OF_MEMORY": "OOM",
}
# These may be asked for, but no job is ever in one. A job that gives way is SUSPENDED, or PENDING again.
_NEVER = {
    "PREEMPTED": "PR",
    "BOOT_FAIL": "BF",
    "DEADLINE": "DL",
    "CONFIGURING": "CF",
    "RESIZING": "RS",
    "RESV_DEL_HOLD": "RD",
    "REQUEUED": "RQ",
    "REQUEUE_FED": "RF",
    "REQUEUE_HOLD": "RH",
    "REVOKED": "RV",
    "SIGNALING": "SI",
    "SPECIAL_EXIT": "SE",
    "STAGE_OUT": "SO",
    "STOPPED": "ST",
}
CODES = UNFINISHED | FINISHED | _NEVER

_STATES = {
    "pending": "PENDING",
    "running": "RUNNING",
    "unknown": "RUNNING",
    "suspended": "SUSPENDED",
    "stopping": "COMPLETING",
    "succeeded": "COMPLETED",
    "cancelled": "CANCELLED",
}
_FAILURES = {
    "time_limit": "TIMEOUT",
    "out_of_memory": "OUT_OF_MEMORY",
    **dict.fromkeys(("lost", "node_lost", "controller_lost", "evicted", "node_out_of_memory"), "NODE_FAIL"),
}
_WHY_IT_WAITS = {
    "suspended": "JobHeldUser",
    "dependency": "Dependency",
    "array_limit": "JobArrayTaskLimit",
    "capacity_held": "Priority",
    "next": "None",
    "pool_full": "PartitionConfig",
    "too_large": "PartitionConfig",
    **dict.fromkeys(("delayed", "backing_off"), "BeginTime"),
    **dict.fromkeys(("quota", "over_quota"), "AssociationResourceLimit"),
    "budget_spent": "AssocGrpBillingMinutes",
    **dict.fromkeys(("node_closed", "node_drained", "node_lost"), "ReqNodeNotAvail"),
}
_WHY_IT_FAILED = {
    "FAILED": "NonZeroExitCode",
    "TIMEOUT": "TimeLimit",
    "OUT_OF_MEMORY": "OutOfMemory",
    "NODE_FAIL": "NodeDown",
}


def state_of(job: Json) -> str:
    if job["state"] == "failed":
        return _FAILURES.get(_code(job), "FAILED")
    return "PENDING" if job["state"] == "suspended" and job["node"] is None else _STATES[job["state"]]


def reason_of(job: Json) -> str:
    if (state := state_of(job)) == "PENDING":
        return _WHY_IT_WAITS.get(_code(job), "Resources")
    return "DependencyNeverSatisfied" if _code(job) == "dependency_failed" else _WHY_IT_FAILED.get(state, "None")


def _code(job: Json) -> str:
    return str(job["reason"]["code"]) if job["reason"] else ""


def read_states(words: Iterable[str]) -> frozenset[str]:
    """Names or codes in either letter case, or `all`."""
    known = {word: {name} for name, code in CODES.items() for word in (name, code)} | {"ALL": set(CODES)}
    if wrong := next((word for word in words if word.upper() not in known), None):
        raise invalid(f"Invalid job state specified: {wrong}. {suggestion_among(wrong, list(CODES), 'states')}")
    return frozenset(name for word in words for name in known[word.upper()])
