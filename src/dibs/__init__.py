"""Dibs shares a lab's compute among its people. Programs use what is named here; every other module is private."""

from typing import TYPE_CHECKING

__all__ = [
    "Client",
    "Conflict",
    "DibsError",
    "Executor",
    "Future",
    "Invalid",
    "Job",
    "JobFailed",
    "Node",
    "NotFound",
    "NotPermitted",
    "OverLimit",
    "Reason",
    "Retiring",
    "Service",
    "TooLarge",
    "Unavailable",
    "busy",
    "retire",
    "set_removal_cost",
]

if TYPE_CHECKING:
    from dibs.client import (
        Client,
        Conflict,
        DibsError,
        Invalid,
        Job,
        JobFailed,
        Node,
        NotFound,
        NotPermitted,
        OverLimit,
        Reason,
        Retiring,
        Service,
        TooLarge,
        Unavailable,
        busy,
        retire,
        set_removal_cost,
    )
    from dibs.integrations.executor.executor import Executor
    from dibs.integrations.executor.future import Future
else:

    def __getattr__(name: str) -> object:
        # Lazy, so that the launcher can import its own modules without the HTTP client.
        if name not in __all__:
            raise AttributeError(f"module 'dibs' has no attribute {name!r}")
        from importlib import import_module

        home = "dibs.integrations.executor.executor" if name in ("Executor", "Future") else "dibs.client"
        return getattr(import_module(home), name)

    def __dir__() -> list[str]:
        return __all__
