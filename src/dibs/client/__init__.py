"""The Python client. It imports only the standard library, so that commands start quickly."""

from dibs.client.client import Client
from dibs.client.errors import DibsError, Retiring
from dibs.client.replica import busy, retire, set_removal_cost

__all__ = ["Client", "DibsError", "Retiring", "busy", "retire", "set_removal_cost"]
