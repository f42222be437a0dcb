"""The folder in which a server keeps everything, and by which commands find it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dibs.core.reasons import Refusal

SHARED_HOME = Path("/var/lib/dibs")


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser().absolute()
        self.database = path / "dibs.db"
        self.database_url = path / "database-url"  # If it is there, the site is in PostgreSQL.
        self.client_secret = path / "oidc-client-secret"
        self.spool = path / "spool"
        self.socket = path / "socket"
        self.flags = path / "server-flags.json"  # Of the last start, so that an automatic one repeats them.
        self.ports = path / "ports.json"  # Of the last start, since replicas and browsers have been told them.
        self.shared_mark = path / "shared"  # Root has served everyone from here, and always will.
        self.server_lock = path / "server.lock"  # Empty after a stop, and not after a crash.
        self.start_lock = path / "start.lock"
        self.server_log = path / "server.log"
        self.step_log = path / "events.jsonl"

    @classmethod
    def from_environment(cls, *, to_share: bool = False, shared_home: Path = SHARED_HOME) -> "Home":
        if named := os.environ.get("DIBS_HOME"):
            return cls(Path(named))
        if (machines := cls(shared_home)).is_shared or (to_share and is_root()):
            return machines
        return cls(Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "dibs")

    @property
    def cluster_logs(self) -> Path:
        """A shared server's one folder of its own, so it is not among `contents`."""
        return self.path / "cluster-logs"

    def location(self) -> Path | str:
        """Of the site's database: a URL, or a file."""
        if url := os.environ.get("DIBS_DATABASE", "").strip():
            return url
        return self.database_url.read_text().strip() if self.database_url.exists() else self.database

    @property
    def is_shared(self) -> bool:
        return os.path.lexists(self.shared_mark)

    @property
    def is_ours_to_start(self) -> bool:
        return is_root() or not self.is_shared

    def create(self, *, to_share: bool = False) -> None:
        if not self.is_ours_to_start:
            message = (
                f"{self.path} is the home of a shared server, which only root can start. "
                "For a personal one, set DIBS_HOME to a folder of your own."
            )
            raise Refusal("forbidden", message)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if to_share and is_root():
            self._make_roots_alone()

    def sharing_warnings(self) -> Iterator[str]:
        for folder in sorted({*self.path.parents, *self.path.resolve().parents}):
            found = folder.stat()
            if not found.st_mode & stat.S_IXOTH:
                yield (
                    f"{folder} keeps other users out, so they cannot reach this server's socket. "
                    "Move the home, or let them through with `chmod o+x`."
                )
            elif found.st_uid != 0 or (found.st_mode & 0o022 and not found.st_mode & stat.S_ISVTX):
                yield f"Others than root may change {folder}, and so could swap the home for another. Move the home."

    def contents(self) -> list[Path]:
        """What Dibs has put in the folder, and nothing else that is there."""
        named = [path for path in vars(self).values() if path != self.path]
        beside = map(Path, (f"{self.database}-wal", f"{self.database}-shm", f"{self.step_log}.1"))
        return [path for path in (*named, *beside) if os.path.lexists(path)]

    def _make_roots_alone(self) -> None:
        """Root is about to act on what it finds here."""
        found = self.path.stat()
        if found.st_mode & stat.S_ISVTX and any(self.path.iterdir()):
            raise Refusal("invalid", f"{self.path} is for everyone's files. Set DIBS_HOME to a new folder inside it.")
        if found.st_uid == 0:
            self.path.chmod(found.st_mode & 0o755)
        for path in (self.path.resolve(), *self.contents()):
            if path.lstat().st_uid != 0:
                message = (
                    f"A shared server's home must be root's alone, and {path} is not. "
                    f"Set DIBS_HOME to a new folder, or if you trust all that is in it, run: chown -R root {self.path}"
                )
                raise Refusal("invalid", message)


def is_root() -> bool:
    return os.geteuid() == 0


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
