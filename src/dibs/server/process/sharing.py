"""What root does to open a home to everyone, and then to stop being root."""

import importlib
import os
import stat
import sys
from pathlib import Path

from dibs.backends.local.launcher.accounts import give_up_root
from dibs.core.reasons import Refusal
from dibs.home import Home
from dibs.server.auth.people import account_of, user_name

ACCOUNT = "dibs"
SPARE_IDS = range(65533, 65519, -1)  # Debian and systemd leave these unused, and a container's 65536 ids hold them.


def server_ids() -> tuple[int, int]:
    """The user and group to serve as."""
    if (account := account_of(ACCOUNT)) and account.pw_uid and account.pw_gid:
        return account.pw_uid, account.pw_gid
    if spare := next((number for number in SPARE_IDS if user_name(number) == str(number)), None):
        return spare, spare
    raise Refusal("unavailable", f"A shared server needs an account of its own. Run: useradd --system {ACCOUNT}")


def open_to_everyone(home: Home) -> None:
    """Users can reach the socket, and nothing else."""
    home.shared_mark.touch(mode=0o600)
    for path in home.contents():
        path.chmod(0o666 if path == home.socket else path.stat().st_mode & 0o700)
    home.path.chmod(0o711)


def hand_over(folder: Path, uid: int, gid: int) -> None:
    """With the folders in it. Root goes into none that is the server's already."""
    for each in (*folder.iterdir(), folder):
        if (found := each.lstat()).st_uid == 0 and stat.S_ISDIR(found.st_mode):
            for path in (*(each.rglob("*") if each != folder else ()), each):
                os.lchown(path, uid, gid)


def become(uid: int, gid: int) -> None:
    """For good. Apart from the logs that it copies from clusters, the server writes only to files already open."""
    _import_through_descriptors()
    os.chdir("/")
    give_up_root(uid, gid, [])
    for name in ("json", "uvicorn"):  # One from Python itself, and one installed beside Dibs.
        package = sys.modules[name]
        if not os.access(f"{package.__path__[0]}/__init__.py", os.R_OK):
            folder = Path(str(package.__file__)).parents[1]
            message = f"A shared server gives up root, and then cannot read its own code. Run: chmod -R go+rX {folder}"
            raise Refusal("unavailable", message)


def _import_through_descriptors() -> None:
    """Python may be installed below a folder that only root can enter, and libraries import much on first use."""
    folders = sorted({entry for entry in sys.path if entry and Path(entry).is_dir()}, key=len, reverse=True)
    opened = {folder: f"/proc/self/fd/{os.open(folder, os.O_PATH)}" for folder in folders}

    def rerouted(path: str) -> str:
        inside = (folder for folder in folders if f"{path}/".startswith(f"{folder}/"))
        return opened[folder] + path.removeprefix(folder) if (folder := next(inside, None)) else path

    packages = (vars(module).get("__path__") for module in list(sys.modules.values()) if module is not None)
    for search_path in (sys.path, *packages):
        if isinstance(search_path, list):
            search_path[:] = map(rerouted, search_path)
    importlib.invalidate_caches()
