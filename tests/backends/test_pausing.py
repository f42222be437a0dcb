"""Suspension by signals, where there is no freezer."""

import subprocess
import sys

import psutil

from dibs.backends.local.launcher import processes
from tests.site import until

# As an interactive shell does, it waits to hear that its child has stopped or ended.
PARENT = """
import os, subprocess
child = subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL)
print(child.pid, flush=True)
print("stopped" if os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1]) else "ended")
"""


def test_a_parent_never_sees_its_child_stop():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE, text=True) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        try:
            for _ in range(10):
                processes.stop({parent.pid, child.pid})
                until(lambda: child.status() == psutil.STATUS_STOPPED, "the child to stop")
                processes.resume({parent.pid, child.pid})
        finally:
            child.kill()
        assert parent.stdout.read() == "ended\n"
