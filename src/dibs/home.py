"""The folder in which a server keeps everything, and by which its owner's commands find it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser().absolute()
        self.database = path / "dibs.db"
        self.spool = path / "spool"
        self.socket = path / "socket"
        self.flags = path / "server-flags.json"  # Of the last start, so that an automatic one repeats them.
        self.server_lock = path / "server.lock"
        self.start_lock = path / "start.lock"
        self.server_log = path / "server.log"
        self.step_log = path / "events.jsonl"

    @classmethod
    def from_environment(cls) -> "Home":
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
        return cls(Path(os.environ.get("DIBS_HOME") or state / "dibs"))

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)


def private(path: str, flags: int) -> int:
    """An opener for files that only their owner may read, whatever folder they are in."""
    return os.open(path, flags, 0o600)


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """A name for the socket that stays within the kernel's 108 bytes, however deep its folder is."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
