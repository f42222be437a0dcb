"""What a program can ask of Dibs. Answers are the API's JSON, as dictionaries with typed attributes."""

import os
from typing import Self
from urllib.parse import quote

from dibs.client.connection import Connection
from dibs.client.jobs import JobCalls
from dibs.client.projects import ProjectCalls
from dibs.client.services import ServiceCalls
from dibs.client.site import SiteCalls
from dibs.home import Home


def socket_url(path: str | os.PathLike[str]) -> str:
    return f"unix:{quote(os.fsencode(path))}"


class Client(JobCalls, ServiceCalls, ProjectCalls, SiteCalls):
    """Talks to `url` (default: DIBS_URL), or else to the personal server in DIBS_HOME, which it starts if need be.

    Every method raises DibsError when it is refused. One client may be used from several threads, and after a fork.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        start_server: bool = True,
        acting_as: str | None = None,
    ) -> None:
        url = (url or os.environ.get("DIBS_URL", "")).strip() or None
        token = (token or os.environ.get("DIBS_TOKEN", "")).strip()
        self._connection = Connection(url, token, Home.from_environment(), start_server=start_server)
        if acting_as is not None:
            self._connection.always_send("Dibs-As", quote(os.fsencode(acting_as)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
