"""The process that computes aside keeps to its bounds, and never outlives its parent."""

import subprocess
import sys

from tests.site import is_alive, until

PARENT = """
import asyncio, os, threading
from dibs.server.policy.aside import MORE_MEMORY, computed_aside
asyncio.run(computed_aside(lambda: {}))
"""


def parent_of(work):
    command = [sys.executable, "-c", PARENT.format(work)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_it_ends_when_its_parent_is_killed():
    with parent_of("print(os.getpid(), flush=True) or threading.Event().wait()") as parent:
        child = int(parent.stdout.readline())
        parent.kill()

        until(lambda: not is_alive(child), "the child to end")


def test_it_cannot_take_much_memory():
    errors = parent_of("len(bytes(2 * MORE_MEMORY))").communicate()[1]

    assert "MemoryError" in errors
    assert errors.endswith("Died\n")
