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

_MODULE_OF = {
    "Executor": "dibs.integrations.executor.executor",
    "Future": "dibs.integrations.executor.future",
    "Node": "dibs.client.records.site",
    "Service": "dibs.client.records.services",
}

if TYPE_CHECKING:
    from dibs.client import (
        Client,
        Conflict,
        DibsError,
        Invalid,
        Job,
        JobFailed,
        NotFound,
        NotPermitted,
        OverLimit,
        Reason,
        Retiring,
        TooLarge,
        Unavailable,
        busy,
        retire,
        set_removal_cost,
    )
    from dibs.client.records.services import Service
    from dibs.client.records.site import Node
    from dibs.integrations.executor.executor import Executor
    from dibs.integrations.executor.future import Future
else:

    def __getattr__(name: str) -> object:
        # Lazy, so that the launcher can import its own modules without the HTTP client.
        if name not in __all__:
            raise AttributeError(f"module 'dibs' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_MODULE_OF.get(name, "dibs.client")), name)

    def __dir__() -> list[str]:
        return __all__
