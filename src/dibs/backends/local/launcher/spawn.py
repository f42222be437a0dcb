"""Forks the process that claims an attempt and becomes its shim."""

import ctypes
import json
import os
from typing import NamedTuple, NoReturn

from dibs.backends.local.launcher import files, processes
from dibs.backends.local.launcher.accounts import Account
from dibs.backends.local.launcher.cgroups import Allowance, Cgroup
from dibs.backends.local.launcher.messages import Launch
from dibs.backends.local.launcher.spool import BOOT_ID, Record, log_segments

SHIM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shim.sh")
SHIM_PATH = f"/usr/bin:/bin:{os.environ.get('PATH', '/usr/local/bin')}"
SEGMENTS = 8  # To a log's cap.
RESERVED_DESCRIPTORS = 8  # The shim's are put in place over these, so none that it needs may be among them.

PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl
_prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]

_CLAIM = f"#\nclaimed {BOOT_ID} %d %b\n".encode()

UMASK = files.read("/proc/self/status").partition("Umask:")[2][:5].strip() or "022"


class Shim(NamedTuple):
    """Everything is worked out before the fork, since each page that either side then touches is copied."""

    arguments: list[str]
    settings: dict[str, str]
    record: Record
    account: Account | None


def prepare(launch: Launch, account: Account | None, record: Record, cgroup: Cgroup) -> Shim:
    cgroups = json.dumps([cgroup.version, cgroup.paths])
    plan = f"stamp {launch['stamp']}\nlimit {launch['memory_limit']}\ncgroups {cgroups}\n"
    record.write(plan + ("spares 1\n" if launch["spares_the_rest"] else ""))
    cgroup.create(Allowance(launch["cpu"], launch["cpu_limit"]), Allowance(launch["memory"], launch["memory_limit"]))
    if launch["spares_the_rest"]:
        cgroup.kill_singly()
    arguments = ["/bin/sh", SHIM, *_command(launch["command"])]
    return Shim(arguments, _settings(launch, account, record, cgroup), record, account)


def spawn(shim: Shim) -> int:
    """Returns its pid."""
    descriptors = [os.open(shim.record.path, os.O_WRONLY | os.O_APPEND)]
    try:
        descriptors += os.pipe()
        if shim.account is not None:
            os.fchown(descriptors[-1], shim.account.uid, shim.account.gid)  # Or the job could not open /dev/stdout.
        descriptors += os.pipe()
        return os.fork() or _become_shim(shim.arguments, shim.settings, shim.record.directory, descriptors)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _command(command: list[str]) -> list[str]:
    """env would take a program with "=" in its name for one more variable."""
    return ["/usr/bin/nice", "-n", "0", "--", *command] if "=" in command[0] else command


def _settings(launch: Launch, account: Account | None, record: Record, cgroup: Cgroup) -> dict[str, str]:
    environment = launch["environment"] | (account.variables if account else {})
    packed = {f"V{index}": f"{name}={value}" for index, (name, value) in enumerate(environment.items())}
    start, end = max(log_segments(record.directory), default=(0, 0))
    segment = max(1, launch["log_cap"] // SEGMENTS)
    return packed | {
        "PATH": SHIM_PATH,
        "UNPACK": "-i -- " + " ".join(f"${{{name}}}" for name in packed),
        "DIRECTORY": launch["directory"],
        "UMASK": UMASK,
        "ACCOUNT": f"--reuid={account.uid}\n--regid={account.gid}" if account else "",
        "CGROUPS": "\n".join(cgroup.join_files()),
        "MEMORY_EVENTS": cgroup.memory_events_file() or "",
        "LAUNCHER": str(os.getpid()),
        "RECORD": os.path.basename(record.path),
        "LOG_START": str(start),
        "LOG_END": str(end),
        "SEGMENT": str(segment),
        "TAIL": str(segment * (SEGMENTS - 1)),
    }


def _become_shim(arguments: list[str], settings: dict[str, str], directory: str, descriptors: list[int]) -> NoReturn:
    """Until the exec this process shares the launcher's lock, so no later launcher can miss its claim."""
    record = descriptors[0]
    try:
        os.chdir(directory)
        os.setsid()
        _prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        if os.write(record, claim := _CLAIM % (os.getpid(), processes.own_start_time())) < len(claim):
            raise OSError("the disk is full")
        for target, descriptor in enumerate(descriptors, start=3):
            os.dup2(descriptor, target)
        os.dup2(0, 2)  # The launcher's descriptors 0 and 1 are /dev/null.
        os.execve(arguments[0], arguments, settings)
    except (OSError, ValueError) as error:
        with open(f"log.{settings['LOG_START']}", "a") as log:
            log.write(f"dibs: the command could not be started: {error}\n")
        os.write(record, b"#\nexited 126\n")
    finally:
        os._exit(126)
