"""What the API answers, with types. A test holds these to the OpenAPI document."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["accounts", "projects", "services", "site"]

if TYPE_CHECKING:
    from dibs.client.records import accounts, projects, services, site
else:

    def __getattr__(name: str) -> object:
        # On first use, since most commands are only about jobs.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
