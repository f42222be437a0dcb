"""Drives any real back end as a server would, from tests that are not themselves async."""

import asyncio
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil
import uvloop

from dibs.backends.contract import Backend, Program, Tenancy, Work
from dibs.core.events import AttemptExited, AttemptNoted, NodeGone, NodeLost, NodeSeen, Order
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from dibs.documents.policy.spec import read_policy

PATIENCE = 60
FOR_EVER = 3600  # A grace period that no test sits out.
SMALL = Amount(250, 128 * MIB)
PATH = "/usr/bin:/bin"
OWNER = "root"
AWAIT_GO = "until [ -e go ]; do sleep 0.1; done"


class Engine(NamedTuple):
    name: str
    backend_for: Callable[[Tenancy], Backend]
    policy: str
    scratch: Path  # Jobs see it at the same path.


def attempt(number, task=None, *, which=1):
    return AttemptId(JobId(number) if task is None else JobId(number, task), which)


def processes_with(token):
    """Every engine under test runs on this machine."""
    return [each for each in psutil.process_iter(["cmdline"]) if token in (each.info["cmdline"] or ())]


class Server:
    """One back-end object, and what it has reported."""

    def __init__(self, site, folder, policy):
        self.site, self.folder, self.policy = site, folder, policy
        self.reports, self.in_touch, self.is_open = [], True, True
        self.backend = site.engine.backend_for(Tenancy(site.id, folder, site.owner, lambda: self.in_touch))
        self.call(self.backend.open(policy, self.reports.append))
        if site.engine.name == "local":  # Until then, a new spool takes every order for one from before its time.
            self.call(self.backend.catch_up())

    def call(self, coroutine):
        return self.site.loop.run_until_complete(asyncio.wait_for(coroutine, PATIENCE))

    def do(self, method, *arguments):
        """A back end is only ever called on the loop."""

        async def on_the_loop():
            return method(*arguments)

        return self.call(on_the_loop())

    def close(self):
        if self.is_open:
            self.is_open = False
            self.call(self.backend.close())

    def restarted(self):
        self.close()
        return self.site.server(self.folder, self.policy)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Gave up waiting. Reports so far: {self.reports}"
            self.call(asyncio.sleep(0.02))
        return result

    def latest_of(self, node):
        about = (each for each in reversed(self.reports) if isinstance(each, NodeSeen | NodeLost | NodeGone))
        return next(each for each in about if (each.node if isinstance(each, NodeSeen) else each).name == node)

    @property
    def nodes(self):
        """Those that take work, by name."""
        names = sorted({each.node.name for each in self.reports if isinstance(each, NodeSeen)})
        seen = [each.node for each in map(self.latest_of, names) if isinstance(each, NodeSeen)]
        return [node for node in seen if node.closed is None]

    def work(self, command, *, environment=None, directory=None, amount=SMALL, **parts):
        """`command` is a list of words, or a script for sh."""
        words = ["sh", "-c", command] if isinstance(command, str) else command
        program = Program(words, str(directory or self.site.directory), {"PATH": PATH} | (environment or {}))
        parts.setdefault("node", self.nodes[len(self.site.works) % len(self.nodes)].name)
        return Work("test", parts.pop("user", OWNER), program, amount, **parts)

    def send(self, which, wanted, work=None, grace=0):
        work = self.site.works[which] = work or self.site.works[which]
        self.do(self.backend.obey, Order("server", which.job, which.attempt, wanted, grace), work)

    def order(self, which, wanted, work=None, grace=0):
        self.send(which, wanted, work, grace)
        self.call(self.backend.catch_up())

    def run(self, which, command, **parts):
        self.send(which, Wanted.RUN, self.work(command, **parts))

    def stop(self, which, grace=FOR_EVER):
        self.send(which, Wanted.STOP, grace=grace)

    def _reports_of(self, which, kind):
        return [each for each in self.reports if isinstance(each, kind) and (each.job, each.attempt) == which]

    def exits(self, which):
        return self._reports_of(which, AttemptExited)

    def notes(self, which):
        return [each.reason for each in self._reports_of(which, AttemptNoted)]

    def exit_of(self, which):
        return self.until(lambda: self.exits(which))[-1]

    def log(self, which, sidecar=None):
        return self.do(self.backend.read_log, which, 0, 64 * MIB, sidecar).data

    def printed(self, which, text, sidecar=None):
        self.until(lambda: self.exits(which) or text.encode() in self.log(which, sidecar))
        assert text.encode() in self.log(which, sidecar), self.exits(which)

    def observations(self, which, enough):
        """All of them from now, until they are enough."""
        seen = []

        def look():
            seen.extend(filter(None, [self.call(self.backend.observe()).get(which)]))
            return seen and enough(seen)

        self.until(look)
        return seen


class Site:
    def __init__(self, engine, folder, loop=None, owner=OWNER):
        self.engine, self.folder, self.owner = engine, folder, owner
        self.id = secrets.token_hex(4)
        self._own_loop, self.loop = loop is None, loop or uvloop.new_event_loop()
        self.directory = Path(tempfile.mkdtemp(dir=engine.scratch))
        self.directory.chmod(0o777)
        self.works, self._servers = {}, []

    def policy(self, more=""):
        return read_policy(self.engine.policy + more, "policy.yaml")

    def server(self, folder=None, policy=None):
        folder = folder or self.folder / f"server-{len(self._servers)}"
        folder.mkdir(parents=True, exist_ok=True)
        self._servers.append(Server(self, folder, policy or self.policy()))
        return self._servers[-1]

    def text(self, name):
        """What a job has written to a file in its directory."""
        file = self.directory / name
        return file.read_text() if file.exists() else ""

    def go(self):
        (self.directory / "go").touch()

    def tear_down(self):
        for server in self._servers:
            server.close()
        if self.works:
            self._end_all_work(self._servers[0].restarted())
        if self._own_loop:
            self.loop.close()
        shutil.rmtree(self.directory)

    def _end_all_work(self, server):
        if self.engine.name == "local":
            for which in self.works:
                server.stop(which, grace=0)
            server.until(lambda: all(map(server.exits, self.works)))
        else:
            for which in self.works:
                server.do(server.backend.release, which)
            server.until(lambda: not server.backend.standing())
        server.close()
