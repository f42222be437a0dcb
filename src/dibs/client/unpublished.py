"""What Dibs's own commands ask of a server beyond the client's methods. No promise is made of these."""

from typing import Any

from dibs.client.client import Client
from dibs.client.site import REPLAY_WAIT


def look_up(client: Client, path: str, **query: object) -> Any:
    """The JSON of a route, or of a form of one, that the client has no method for."""
    return client._connection.request("GET", path, query=query).json()


def job_texts(client: Client, limit: int | None, **query: object) -> list[str]:
    """As `Client.jobs`, for long lists: each is left as JSON text."""
    return client._newest_texts("/jobs", query, limit)


def site_history(client: Client, since: str = "7d") -> dict[str, Any]:
    """The latest jobs, the nodes and the policy, as the simulator takes them."""
    return client._object("GET", "/internal/history", query={"since": since, "wait": REPLAY_WAIT})
