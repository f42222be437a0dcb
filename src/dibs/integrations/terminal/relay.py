"""Carries bytes between the user's terminal and a job's, and leaves the user's as it found it."""

import os
import re
import select
import signal
import sys
import termios
import tty
from contextlib import suppress
from io import TextIOWrapper
from pathlib import Path
from typing import cast

KEYBOARD = 0
CHUNK = 2**16
MOST_LEFT_OVER = 64  # Chunks. A process outside the job may have its terminal open, and write for ever.

_MODE_CHANGE = re.compile(rb"\x1b\[\?([\d;]+)([hl])")
# As a shell expects them: the cursor shown, and no other screen, application keys, mouse reports or bracketed paste.
_USUAL_MODES = {b"25": b"h"} | dict.fromkeys(b"1 47 1047 1049 1000 1002 1003 1004 1006 2004".split(), b"l")


class Relay:
    """`master` is the far side of the job's terminal. To close it is to hang up on the job."""

    def __init__(self, master: int) -> None:
        self.master = master
        self.is_open = True
        self.typed = b""  # What the job has had no room for yet.
        self._modes: dict[bytes, bytes] = {}
        self._at_line_start = True
        termios.tcdrain(KEYBOARD)  # Stops us while we are in the background, where the settings are another program's.
        self._settings = termios.tcgetattr(KEYBOARD)
        termios.tcsetattr(master, termios.TCSANOW, self._settings)
        os.set_blocking(master, False)
        self.resize()

    def take_over(self) -> None:
        tty.setraw(KEYBOARD, termios.TCSADRAIN)
        cast(TextIOWrapper, sys.stderr).reconfigure(newline="\r\n")

    def resize(self) -> None:
        with suppress(termios.error):  # The terminal may have gone.
            termios.tcsetwinsize(self.master, termios.tcgetwinsize(KEYBOARD))

    def is_at_a_prompt(self) -> bool:
        """Whether a shell with job control is in the foreground. What marks one is that it ignores Ctrl-Z."""
        try:
            status = Path(f"/proc/{os.tcgetpgrp(self.master)}/status").read_bytes()
        except OSError:
            return False
        ignored = int(status.partition(b"\nSigIgn:")[2].split()[0], 16)
        return bool(ignored >> (signal.SIGTSTP - 1) & 1)

    def pass_on_keys(self) -> None:
        with suppress(OSError):
            self.typed = self.typed[os.write(self.master, self.typed) :]

    def show_output(self) -> bool:
        """Whether there was any."""
        try:
            data = os.read(self.master, CHUNK)
        except BlockingIOError:
            return False
        except OSError:  # Nothing in the job has its terminal open any more.
            self.give_back()
            return False
        self._modes |= {mode: how for modes, how in _MODE_CHANGE.findall(data) for mode in modes.split(b";")}
        self._at_line_start = data.endswith(b"\n")
        _show(data)
        return True

    def show_the_rest(self) -> None:
        for _ in range(MOST_LEFT_OVER):
            if not (self.is_open and self.show_output()):
                return

    def start_a_line(self) -> None:
        if not self._at_line_start and sys.stdout.isatty():
            self._at_line_start = True
            _show(b"\r\n")

    def give_back(self) -> None:
        """Also undoes what a full-screen program that was killed could not."""
        if not self.is_open:
            return
        self.is_open = False
        changed = (mode for mode, how in self._modes.items() if how != _USUAL_MODES.get(mode, how))
        undo = b"".join(b"\x1b[?" + mode + _USUAL_MODES[mode] for mode in changed)
        with suppress(OSError, termios.error):
            termios.tcsetattr(KEYBOARD, termios.TCSADRAIN, self._settings)
            cast(TextIOWrapper, sys.stderr).reconfigure(newline="\n")
            _show(undo and undo + b"\x1b[m")


def _show(data: bytes) -> None:
    screen = sys.stdout.fileno()
    while data:
        try:
            data = data[os.write(screen, data) :]
        except BlockingIOError:
            select.select([], [screen], [])
