"""What is stored that the core has no use for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Origin(NamedTuple):
    """What came in with a submission."""

    user: str
    command: Sequence[str]
    directory: str
    environment: Mapping[str, str]
    is_array: bool = False
    idempotency_key: str | None = None
    fingerprint: str | None = None  # Of the whole request, to tell a repeat from another request under the same key.
    recipe: Mapping[str, Any] | None = None  # Of a revision of a service: what was asked for, in the core's units.
    listen: str | None = None
    asked: Mapping[str, Any] | None = None  # Of a job: only what its owner chose, for a replay under another policy.
    webhook: str | None = None


class PolicyVersion(NamedTuple):
    version: int
    text: str
    at: float
    by: str
    source: str  # The file's name, or which version was rolled back to.
    changes: list[str]  # The parts that differ from the version before.
