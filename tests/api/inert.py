"""The real server, under a cap on memory, made harmless: it runs no command, and calls no address.

It is shared, and its users need no accounts, so a test can have several without being root.
"""

import asyncio
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from dibs import Client
from tests.site import PATIENCE

MOST_MEMORY = 1 << 30
FLAGS = {"name": "only", "cpu": "16", "memory": "64Gi", "gpu": "2", "no_cgroups": True}
FAILING_COMMAND = ["false"]


class InertSite:
    def __init__(self, cleanup, takes_turns):
        # Its jobs go with it, so that no real server can ever find them.
        self.home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dibs-inert-")))
        self._log, self._cleanup = self.home / "server.log", cleanup
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__, *([] if takes_turns else ["--no-turns"])],
            cwd=Path(__file__).parents[2],
            env={"DIBS_HOME": str(self.home), "MALLOC_ARENA_MAX": "2"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=cleanup.enter_context(self._log.open("w")),
            text=True,
        )
        cleanup.enter_context(self.process)
        cleanup.callback(self.process.kill)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.log
        self.port = urlsplit(self.url).port
        self.client = self.client_of(None)

    @property
    def log(self):
        return self._log.read_text()

    def client_of(self, user):
        return self._cleanup.enter_context(Client(f"unix:{self.home / 'socket'}", acting_as=user))

    def token_of(self, user):
        return self.client_of(user).create_token()["token"]

    def replica_token(self, replica):
        return (self.home / f"token-{replica}").read_text()

    def send(self, token, method, path, body=None, **headers):
        """Returns the answer, with its `body` read. The path is below /api/v1."""
        content = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", **headers}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, f"/api/v1{path}", content, headers)
            answer = connection.getresponse()
            answer.body = answer.read()
            return answer


@contextmanager
def open_inert_site(*, takes_turns=True):
    with ExitStack() as cleanup:
        yield InertSite(cleanup, takes_turns)


def _serve():
    from dibs.backends.local.backend import LocalBackend
    from dibs.core.events import AttemptExited
    from dibs.core.jobs.model import Wanted
    from dibs.home import Home
    from dibs.server import main
    from dibs.server.auth.access import Site
    from dibs.server.request_limits import shares, turns
    from dibs.server.term import Term

    home = Home(Path(os.environ["DIBS_HOME"]))

    def obey(backend, order, work):
        """The launcher is never told. A job runs until it is stopped, but for FAILING_COMMAND."""
        is_stopped = order.wanted is Wanted.STOP
        if is_stopped or (work and list(work.program.command) == FAILING_COMMAND):
            ending = AttemptExited(order.job, order.attempt, 1, interrupted=is_stopped)
            asyncio.get_running_loop().call_soon(backend._report, ending)
        elif work and work.is_replica:
            (home.path / f"token-{order.job}").write_text(work.program.environment["DIBS_REPLICA_TOKEN"])

    async def check(*_, **__):
        return ()

    def end_with_the_test():
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=end_with_the_test, daemon=True).start()
    LocalBackend.obey, LocalBackend.check = obey, check
    Term.start = lambda _, chore: chore.close()  # Webhooks, health checks and the commands that raise nodes.
    main.Site = lambda owner, *_: Site(owner, shared=True, has_clusters=True)
    if "--no-turns" in sys.argv:
        shares.BURST = turns.PART_OF_A_BATCH = math.inf
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    main.serve(home, FLAGS, lambda view, _: print(view["url"], flush=True))


if __name__ == "__main__":
    _serve()
