"""The server's side of its standby. It is made while the server is still root."""

import asyncio
import errno
import json
import os
import shutil
import socket
import subprocess
from contextlib import closing, suppress
from pathlib import Path

from dibs.backends.contract import Program
from dibs.backends.local.interpreter import STANDBY, started_by_server
from dibs.backends.local.launcher.spawn import SHIM_PATH
from dibs.backends.local.standby import CHECK, CHECK_PATIENCE, DIAL, NEW_LAUNCHER
from dibs.core.reasons import Refusal

DIALS_AT_ONCE = 16  # Each is a process, and a full queue of requests would block the server.


class Standby:
    def __init__(self, spool: Path, uid: int, gid: int, *, use_cgroups: bool) -> None:
        """`uid` and `gid` are what the server is about to become."""
        if shutil.which("setpriv", path=SHIM_PATH) is None:
            raise Refusal("unavailable", "A shared server needs the setpriv command. Install util-linux.")
        _let_group_read_logs(spool / "jobs", gid)
        # The spool stays closed to all but root. This is the server's way past it.
        self._jobs = os.open(spool / "jobs", os.O_PATH)
        self.jobs = Path(f"/proc/self/fd/{self._jobs}")
        command = started_by_server(STANDBY, spool, uid, use_cgroups=use_cgroups)
        self._dials = asyncio.Semaphore(DIALS_AT_ONCE)
        self._requests, theirs = socket.socketpair()
        self._requests.settimeout(CHECK_PATIENCE)
        with theirs:
            self._process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, cwd="/", start_new_session=True
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def new_launcher(self) -> socket.socket:
        """The last one is ended, if it is still there."""
        return self._ask(NEW_LAUNCHER)

    async def problem_with(self, user: str, program: Program, *, command_may_appear: bool) -> str | None:
        """As the user finds it: root would see what they cannot, and on NFS miss what they can."""
        answers, question = await asyncio.open_unix_connection(sock=self._ask(CHECK))
        with closing(question), suppress(TimeoutError, ConnectionError, ValueError):
            question.write(json.dumps([user, program, command_may_appear], default=dict).encode())
            question.write_eof()
            problem: str | None = json.loads(await asyncio.wait_for(answers.read(), CHECK_PATIENCE))
            return problem
        message = f"No answer came from looking at {program.directory} as {user}. Check its file system, and try again."
        raise Refusal("unavailable", message)

    async def dial_socket(self, user: str, path: str) -> socket.socket:
        """As the user, since the server may not enter their directory, and root would reach what they cannot."""
        async with self._dials:
            try:
                line = self._ask(DIAL)
            except Refusal as refusal:
                raise ConnectionError(str(refusal)) from None
            with line:
                line.sendall(json.dumps([user, path]).encode())
                line.shutdown(socket.SHUT_WR)
                await _readable(line)
                answer, descriptors, _, _ = socket.recv_fds(line, 4096, 1)
        if not descriptors:
            raise OSError(*(json.loads(answer or "[]") or (errno.EIO, "The standby passed no connection back")))
        connection = socket.socket(fileno=descriptors[0])
        connection.set_inheritable(False)
        connection.setblocking(False)
        return connection

    def close(self) -> None:
        self._requests.close()
        self._process.wait()
        os.close(self._jobs)

    def _ask(self, kind: bytes) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._requests, [kind], [theirs.fileno()])
            except OSError:
                ours.close()
                message = "The server has lost the root process that starts jobs. Have root stop and start the server."
                raise Refusal("unavailable", message) from None
        return ours


async def _readable(line: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(line.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(line.fileno())


def _let_group_read_logs(jobs: Path, gid: int) -> None:
    """New files inherit the group. The top folder comes last, so a change that is cut short is made again."""
    if jobs.stat().st_gid == gid:
        return
    for path in (*jobs.glob("*/"), *jobs.glob("*/sidecar.*/"), *jobs.glob("**/log.*"), jobs):
        with suppress(FileNotFoundError):  # A running job has dropped a part of its log.
            path.chmod(0o2750 if path.is_dir() else 0o640)
            os.chown(path, 0, gid)
