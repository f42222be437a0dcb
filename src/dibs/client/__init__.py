"""The Python client. It imports only the standard library, so that commands start quickly."""

from dibs.client.client import Client
from dibs.client.errors import DibsError

__all__ = ["Client", "DibsError"]
