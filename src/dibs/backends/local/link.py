"""The server's end of the pipes to one launcher process."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path

from dibs.backends.local.launcher.hierarchy import needs_own_scope, own_cgroups
from dibs.backends.local.launcher.messages import FromLauncher, Ready, ToLauncher, encode
from dibs.core.reasons import Refusal

PATIENCE = 20  # Seconds for a launcher to start, which includes waiting for the last one to leave, or to end.
SYSTEMD_PATIENCE = 3

_IMPORT_ROOT = str(Path(__file__).parents[3])
_BOOTSTRAP = (
    "import sys; sys.path.append(sys.argv[1]); from dibs.backends.local.launcher.main import main; main(*sys.argv[2:])"
)


class Link:
    def __init__(self, process: Process) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._process = process
        self._orders, self._reports = process.stdin, process.stdout

    @classmethod
    async def start(cls, spool: Path, *, use_cgroups: bool) -> tuple["Link", Ready]:
        python = [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOTSTRAP, _IMPORT_ROOT]
        process = await asyncio.create_subprocess_exec(
            *(await _own_scope() if use_cgroups else []),
            *python,
            spool,
            "cgroups" if use_cgroups else "no-cgroups",
            stdin=PIPE,
            stdout=PIPE,
            cwd="/",
            start_new_session=True,
        )
        link, greeting = cls(process), None
        try:
            with suppress(TimeoutError):
                greeting = await asyncio.wait_for(link.receive(), PATIENCE)
            if greeting is None or greeting["kind"] != "ready":
                message = f"The job launcher did not start. Check that {spool} is writable and no other server uses it."
                raise Refusal("unavailable", message)
        except BaseException:
            await link.close(patience=0)
            raise
        return link, greeting

    def send(self, message: ToLauncher) -> None:
        """If the launcher has died this is dropped, and `receive` will say so."""
        if not self._orders.is_closing():
            self._orders.write(encode(message))

    async def receive(self) -> FromLauncher | None:
        """None once the launcher has gone."""
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            message: FromLauncher = json.loads(await self._reports.readuntil())
            return message
        return None

    async def close(self, patience: float = PATIENCE) -> None:
        """The launcher carries out what it has been sent, and exits."""
        self._orders.close()
        with suppress(TimeoutError, ConnectionError):
            await asyncio.wait_for(self._reports.read(), patience)
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()


async def _own_scope() -> list[str]:
    """What to put before a command for systemd to give it a cgroup of its own, where that is needed and works."""
    if not needs_own_scope(own_cgroups(), {os.getpid()}):
        return []
    manager = "--user" if os.geteuid() else "--system"
    prefix = ["systemd-run", manager, "--scope", "--quiet", "--collect", "--property=Delegate=yes", "--"]
    try:
        trial = await asyncio.create_subprocess_exec(*prefix, "true", stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
    except OSError:
        return []
    try:
        await asyncio.wait_for(trial.wait(), SYSTEMD_PATIENCE)
    except TimeoutError:
        trial.kill()
    return prefix if await trial.wait() == 0 else []
