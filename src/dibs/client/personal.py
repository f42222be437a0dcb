"""Starting a server in the background, and seeing it out."""

import fcntl
import json
import math
import os
import sys
import time
from collections.abc import Callable, Mapping
from typing import BinaryIO

from dibs.client.errors import DibsError
from dibs.home import Home, private

START_PATIENCE = 120
POLL = 0.02


def last_flags(home: Home) -> dict[str, object]:
    try:
        return dict(json.loads(home.flags.read_text() or "{}")) if home.flags.exists() else {}
    except (ValueError, TypeError):
        message = f"{home.flags} is damaged. Remove it, and give `dibs server start` the flags that it had before."
        raise DibsError("damaged_state", message) from None


def as_arguments(flags: Mapping[str, object]) -> list[str]:
    pairs = ((name, each) for name, value in flags.items() for each in (value if isinstance(value, list) else [value]))
    return [f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}" for name, value in pairs]


def has_crashed(home: Home) -> bool:
    return home.server_lock.exists() and home.holder() is None and home.server_lock.stat().st_size > 0


def start(home: Home, flags: Mapping[str, object]) -> bool:
    """Returns once a server answers: True if this call started it. Of many racing callers, one does."""
    home.create(to_share="shared" in flags)
    with open(home.start_lock, "a", opener=private) as turn, open(home.server_log, "ab+", opener=private) as log:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if _comes_up(home):
            return False
        home.check_room()
        said_before = log.seek(0, os.SEEK_END)
        if _run_server(home, flags, log):
            return True
        if _comes_up(home):  # It lost to one that was run by hand, or whose starter was interrupted.
            return False
        log.seek(said_before)
        said = log.read().decode(errors="replace").strip().removeprefix("dibs: ")
        raise DibsError("unreachable", f"The server did not start. {said or f'See {home.server_log}.'}")


def until_stopped(home: Home, pid: int) -> None:
    """The next server may be up by then."""
    if home.is_ours_to_start:
        _until(lambda: not (home.holder() or "").startswith(f"process {pid} "), patience=math.inf)
        _until(lambda: home.holder() != "")  # The last thing that it does is to take its name off the lock.
    else:
        _until(lambda: not home.answers())  # The lock is closed to us.


def _comes_up(home: Home) -> bool:
    """Whether a server answers, once any that is on its way up or down has got there."""
    deadline = time.monotonic() + START_PATIENCE
    while not (answers := home.answers()) and home.holder() is not None and time.monotonic() < deadline:
        time.sleep(POLL)
    return answers


def _run_server(home: Home, flags: Mapping[str, object], log: BinaryIO) -> bool:
    """Whether it came up."""
    import subprocess  # Most commands never get here.

    server = subprocess.Popen(
        [sys.executable, "-P", "-m", "dibs", "server", "run", *as_arguments(flags)],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        cwd="/",
        env=os.environ | {"DIBS_HOME": str(home.path)},
        start_new_session=True,
    )
    if _until(lambda: home.answers() or server.poll() is not None) and server.returncode is None:
        server.returncode = 0  # It is meant to outlive us; this keeps Popen from warning of that.
    return server.returncode == 0  # Or it was stopped again before we had looked.


def _until(condition: Callable[[], bool], patience: float = START_PATIENCE) -> bool:
    deadline = time.monotonic() + patience
    while not (is_so := condition()) and time.monotonic() < deadline:
        time.sleep(POLL)
    return is_so
