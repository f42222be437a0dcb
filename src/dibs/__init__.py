"""Dibs shares a lab's compute among its people. Programs use what is named here; every other module is private."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dibs.client import Client, DibsError, Retiring, busy, retire, set_removal_cost

__all__ = ["Client", "DibsError", "Retiring", "busy", "retire", "set_removal_cost"]


def __getattr__(name: str) -> object:
    # Lazy, so that the launcher can import its own modules without the HTTP client.
    if name not in __all__:
        raise AttributeError(f"module 'dibs' has no attribute {name!r}")
    import dibs.client

    return getattr(dibs.client, name)
