"""The Python client. It imports only the standard library, so that commands start quickly."""

from dibs.client.client import Client
from dibs.client.errors import (
    Conflict,
    DibsError,
    Invalid,
    JobFailed,
    NotFound,
    NotPermitted,
    OverLimit,
    Retiring,
    TooLarge,
    Unavailable,
)
from dibs.client.records.jobs import Job, Reason
from dibs.client.replica import busy, retire, set_removal_cost

__all__ = [
    "Client",
    "Conflict",
    "DibsError",
    "Invalid",
    "Job",
    "JobFailed",
    "NotFound",
    "NotPermitted",
    "OverLimit",
    "Reason",
    "Retiring",
    "TooLarge",
    "Unavailable",
    "busy",
    "retire",
    "set_removal_cost",
]
