"""A real pseudo-terminal, with a program on it as its user would start it."""

import fcntl
import os
import re
import select
import termios
from contextlib import suppress

from tests.site import PATIENCE, until


def _take_terminal():
    os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    def __init__(self, rows=24, columns=80):
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.resize(rows, columns)
        self.shown, self._seen, self.process = "", 0, None

    def start(self, spawn, *arguments, **options):
        """`spawn` takes Popen's options."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = spawn(*arguments, **streams | options, preexec_fn=_take_terminal)
        return self

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def settings(self):
        return termios.tcgetattr(self.master)

    def type(self, keys):
        data = keys.encode()
        while data:
            select.select([], [self.master], [], PATIENCE)
            data = data[os.write(self.master, data) :]

    def read(self):
        with suppress(BlockingIOError):
            while True:
                self.shown += os.read(self.master, 2**16).decode(errors="replace")
        return self.shown

    def expect(self, pattern):
        """The next match, after the last that was expected."""
        try:
            found = until(lambda: re.compile(pattern).search(self.read(), self._seen), pattern)
        except AssertionError as error:
            error.add_note(repr(self.shown[-3000:]))
            raise
        self._seen = found.end()
        return found

    def status(self):
        until(lambda: self.read() is not None and self.process.poll() is not None, "it to exit")
        assert "Traceback" not in self.read(), self.shown
        return self.process.returncode

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        if self.master is not None:
            self.hang_up()
        os.close(self.slave)
        if self.process:
            self.process.kill()
            self.process.wait(PATIENCE)
