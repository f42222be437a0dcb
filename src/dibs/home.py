"""The folder in which a server keeps everything, and by which commands find it."""

import errno
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dibs.core.reasons import Refusal

SHARED_HOME = Path("/var/lib/dibs")
ROOM_TO_START = 2**20


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser().absolute()
        self.database = path / "dibs.db"
        self.database_url = path / "database-url"  # If it is there, the site is in PostgreSQL.
        self.client_secret = path / "oidc-client-secret"
        self.spool = path / "spool"
        self.site_id = path / "site-id"  # Whose jobs the spool has, which a damaged database cannot say.
        self.socket = path / "socket"
        self.flags = path / "server-flags.json"  # Of the last start, so that an automatic one repeats them.
        self.ports = path / "ports.json"  # Of the last start, since replicas and browsers have been told them.
        self.shared_mark = path / "shared"  # Root has served everyone from here, and always will.
        self.server_lock = path / "server.lock"  # Empty after a stop, and not after a crash.
        self.start_lock = path / "start.lock"
        self.server_log = path / "server.log"
        self.event_log = path / "events.jsonl"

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

    @property
    def backups(self) -> Path:
        return self.path / "backups"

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

    def check_room(self) -> None:
        """By taking some, since the free space that a disk shows knows nothing of quotas."""
        import tempfile  # Most commands never get here.

        try:
            with tempfile.TemporaryFile(dir=self.path) as trial:
                os.posix_fallocate(trial.fileno(), 0, ROOM_TO_START)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                message = f"A server cannot start in {self.path}: {error.strerror}. Free some space, and try again."
                raise Refusal("unavailable", message) from None

    def answers(self) -> bool:
        try:
            connect_to(self.socket).close()
        except (FileNotFoundError, ConnectionRefusedError):
            return False
        return True

    def holder(self) -> str | None:
        """Who has it for their sole use. They must not ask: closing the lock's file would let go of it."""
        with open(self.server_lock, "a+", errors="replace", opener=private) as lock:
            try:
                os.lockf(lock.fileno(), os.F_TEST, 0)
            except PermissionError:
                lock.seek(0)
                return lock.read().strip()
        return None

    @contextmanager
    def sole_use(self, *, to_serve: bool = False) -> Iterator[None]:
        """The kernel lets go of the lock however the process ends."""
        with open(self.server_lock, "a+b", buffering=0, opener=private) as lock:
            try:
                os.lockf(lock.fileno(), os.F_TLOCK, 0)
            except (BlockingIOError, PermissionError):
                raise self._in_use(self.holder() or "it is starting") from None
            if self.answers():
                raise self._in_use("though its lock file has been removed")
            had_crashed = os.fstat(lock.fileno()).st_size > 0
            lock.truncate(0)
            lock.write(f"process {os.getpid()} on {socket.gethostname()}\n".encode())
            try:
                yield
            except BaseException:
                if not (to_serve or had_crashed):  # Or commands that are waiting would start a server.
                    lock.truncate(0)
                raise
            lock.truncate(0)

    def _in_use(self, by: str) -> Refusal:
        message = f"A server is already using {self.path} ({by}). Run `dibs server stop` first."
        return Refusal("already_running", f"{message} Running jobs will go on.")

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
        beside = map(Path, (f"{self.database}-wal", f"{self.database}-shm", f"{self.event_log}.1"))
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


def connect_to(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(path) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """A name for the socket that stays within the kernel's 108 bytes, however deep its folder is."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
