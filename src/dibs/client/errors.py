"""The client's exceptions. Each carries a reason: a `code` for programs, a `message` for people, and `details`."""

from collections.abc import Mapping
from typing import Any

from dibs.client.records.jobs import Job, Reason


class DibsError(Exception):
    """A refusal from the server, or a failure to reach it. Like OSError, it becomes the subclass for its code."""

    def __new__(cls, code: str, message: str, details: Mapping[str, Any] | None = None) -> "DibsError":
        return super().__new__(_KIND_OF.get(code, cls) if cls is DibsError else cls)

    def __init__(self, code: str, message: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(code, message, details)
        self.code, self.message, self.details = code, message, details or {}

    def __str__(self) -> str:
        return self.message


class Invalid(DibsError):
    """The request makes no sense as it is written."""


class NotFound(DibsError):
    """There is no such job, service, replica, node, project, token or version of the policy."""


class NotPermitted(DibsError):
    """The caller is not known, or may not do this."""


class OverLimit(NotPermitted):
    """It asks for more than the policy allows the caller."""


class TooLarge(DibsError):
    """No node could ever hold it."""


class Conflict(DibsError):
    """It cannot be done as things stand."""


class Retiring(Conflict):
    """This replica is being retired, and must take no new task."""


class Unavailable(DibsError):
    """The server cannot be reached, or cannot answer for now."""


class JobFailed(DibsError):
    """A job failed or was cancelled. The reason is the job's own."""

    job: Job


def failure_of(job: Job) -> JobFailed:
    reason = job.reason or Reason(code=job.state, message="", details={})
    ending = "was cancelled" if job.state == "cancelled" else job.state
    error = JobFailed(reason.code, f"Job {job.id} ({job.name}) {ending}. {reason.message}".strip(), reason.details)
    error.job = job
    return error


_CODES_OF: dict[type[DibsError], str] = {
    Invalid: (
        "invalid unsupported bad_request not_a_replica unknown_app unknown_profile unknown_pool unknown_route "
        "wrong_method body_too_large url_too_long headers_too_large"
    ),
    NotFound: "unknown_job unknown_service unknown_replica unknown_node unknown_project unknown_token unknown_version",
    NotPermitted: "unauthenticated forbidden not_permitted",
    OverLimit: "over_limit over_quota",
    TooLarge: "too_large",
    Conflict: (
        "wrong_state not_immediate capacity_held dependency_cycle dependency_failed key_reused conflict "
        "already_running protected too_many_leases"
    ),
    Retiring: "retiring",
    Unavailable: "unavailable unreachable not_running busy too_many_requests",
}
_KIND_OF = {code: kind for kind, codes in _CODES_OF.items() for code in codes.split()}
