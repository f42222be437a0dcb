from collections.abc import Mapping
from typing import Any


class DibsError(Exception):
    """A refusal from the server, or a failure to reach it. `code` is for programs and `message` for people."""

    def __init__(self, code: str, message: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(code, message, details)
        self.code, self.message, self.details = code, message, details or {}

    def __str__(self) -> str:
        return self.message


class Retiring(DibsError):
    """This replica is being retired, and must take no new task."""
