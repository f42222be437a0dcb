"""Starting a server in the background, and seeing it out."""

import fcntl
import json
import os
import socket
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from dibs.client.errors import DibsError
from dibs.home import Home, private, socket_address

START_PATIENCE = 120
POLL = 0.02


def connect_to(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(path) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def answers(home: Home) -> bool:
    try:
        connect_to(home.socket).close()
    except (FileNotFoundError, ConnectionRefusedError):
        return False
    return True


def last_flags(home: Home) -> dict[str, object]:
    return dict(json.loads(home.flags.read_text() or "{}")) if home.flags.exists() else {}


def as_arguments(flags: Mapping[str, object]) -> list[str]:
    pairs = ((name, each) for name, value in flags.items() for each in (value if isinstance(value, list) else [value]))
    return [f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}" for name, value in pairs]


def has_crashed(home: Home) -> bool:
    return home.server_lock.exists() and not _is_taken(home) and home.server_lock.stat().st_size > 0


def start(home: Home, flags: Mapping[str, object]) -> bool:
    """Returns once a server answers: True if this call started it. Of many racing callers, one does."""
    import subprocess  # Most commands never get here.

    home.create(to_share="shared" in flags)
    with open(home.start_lock, "a", opener=private) as turn, open(home.server_log, "ab+", opener=private) as log:
        fcntl.flock(turn, fcntl.LOCK_EX)
        _until(lambda: answers(home) or not _is_taken(home))  # One may be on its way up or down.
        if answers(home):
            return False
        said_before = log.seek(0, os.SEEK_END)
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "dibs", "server", "run", *as_arguments(flags)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=os.environ | {"DIBS_HOME": str(home.path)},
            start_new_session=True,
        )
        _until(lambda: answers(home) or server.poll() is not None)
        if server.returncode is None and answers(home):
            server.returncode = 0  # It is meant to outlive us; this keeps Popen from warning of that.
            return True
        log.seek(said_before)
        said = log.read().decode(errors="replace").strip().removeprefix("dibs: ")
        raise DibsError("unreachable", f"The server did not start. {said or f'See {home.server_log}.'}")


def until_stopped(home: Home) -> None:
    if home.is_ours_to_start:
        _until(lambda: not _is_taken(home) or answers(home), patience=float("inf"))
    else:
        _until(lambda: not answers(home))  # The lock is closed to us.


def _is_taken(home: Home) -> bool:
    with open(home.server_lock, "a+", opener=private) as lock:
        try:
            os.lockf(lock.fileno(), os.F_TEST, 0)
        except PermissionError:
            return True
    return False


def _until(condition: Callable[[], bool], patience: float = START_PATIENCE) -> None:
    deadline = time.monotonic() + patience
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL)
