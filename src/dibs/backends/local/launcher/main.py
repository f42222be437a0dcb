"""The launcher's loop. It sleeps until an order comes, a shim exits or an attempt is due a look."""

import fcntl
import gc
import os
import select
import signal
from contextlib import suppress

from dibs.backends.local.launcher import files
from dibs.backends.local.launcher.hierarchy import NO_CGROUPS, own_cgroups, take_hierarchy
from dibs.backends.local.launcher.messages import FromLauncher, decode_order, encode
from dibs.backends.local.launcher.spawn import RESERVED_DESCRIPTORS
from dibs.backends.local.launcher.spool import SPOOL_UMASK, uptime
from dibs.backends.local.launcher.starter import Starter
from dibs.backends.local.launcher.supervisor import Supervisor


def main(spool: str, cgroups: str, server_pid: str, server_uid: str = "") -> None:
    """Serves standard input until it ends. Jobs go on without us. Only a shared server has a `server_uid`."""
    os.chdir(spool)  # From here on, it does not matter who may rename the folders above it.
    os.umask(SPOOL_UMASK)
    orders, reports = _arrange_descriptors()
    wakeups = _arrange_signals()
    fcntl.flock(files.private("lock", os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX)
    ours = {os.getpid(), os.getppid(), int(server_pid)}
    hierarchy = take_hierarchy(own_cgroups(), ours) if cgroups == "cgroups" else NO_CGROUPS

    with suppress(ConnectionResetError), open(reports, "wb") as output:  # Reset by a server that was killed.

        def send(message: FromLauncher) -> None:
            output.write(encode(message))
            output.flush()

        supervisor = Supervisor(Starter(hierarchy, int(server_uid) if server_uid else None), send)
        gc.freeze()
        send({"kind": "ready", "cgroup_version": hierarchy.version, "controllers": sorted(hierarchy.parents)})
        unfinished = b""
        while True:
            timeout = None if supervisor.due is None else max(0, supervisor.due - uptime())
            readable, _, _ = select.select([orders, wakeups], [], [], timeout)
            if wakeups in readable:
                os.read(wakeups, 4096)
                supervisor.reap()
            if orders in readable:
                if not (data := os.read(orders, 65536)):
                    return
                *lines, unfinished = (unfinished + data).split(b"\n")
                for message in map(decode_order, lines):
                    if message["kind"] != "run":
                        supervisor.start_prepared()
                    if message["kind"] == "sync":
                        supervisor.catch_up()
                        send(message)
                    elif message["kind"] == "observe":
                        supervisor.observe()
                    elif message["kind"] == "measure":
                        supervisor.measure(set(message["with_pids"]))
                    elif message["kind"] == "remove":
                        supervisor.remove(message["job"])
                    elif message["kind"] == "signal":
                        supervisor.deliver(message)
                    else:
                        supervisor.obey(message)
                supervisor.start_prepared()
            supervisor.patrol()


def _arrange_descriptors() -> tuple[int, int]:
    """Leaves nothing for a job to inherit but /dev/null. Returns what were standard input and output."""
    os.closerange(3, 1 + max(map(int, os.listdir("/proc/self/fd"))))
    orders, reports = (fcntl.fcntl(standard, fcntl.F_DUPFD_CLOEXEC, RESERVED_DESCRIPTORS) for standard in (0, 1))
    null = os.open(os.devnull, os.O_RDWR)
    for target in (0, 1, *range(null + 1, RESERVED_DESCRIPTORS)):
        os.dup2(null, target)
    return orders, reports


def _arrange_signals() -> int:
    """Jobs would inherit whatever is ignored or blocked here. Returns a descriptor that wakes on SIGCHLD."""
    for number in signal.valid_signals():
        with suppress(OSError):  # SIGKILL and SIGSTOP cannot be set.
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    wakeups, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return wakeups
