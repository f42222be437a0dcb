"""Keeps `dibs top` on the screen. The server is asked from another thread, so keys work while it is slow or away."""

import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from rich.console import Console

from dibs.cli.output import Json
from dibs.cli.top.layout import lay_out
from dibs.client import DibsError

KEYBOARD = 0
TICK = 0.1
LEAVING_KEYS = frozenset(b"qQ\x04")
WIDTH_IN_A_PIPE = 1000


def show_once(view: Json) -> None:
    console = Console(width=None if sys.stdout.isatty() else WIDTH_IN_A_PIPE)
    for line in lay_out(view, console.width):
        console.print(line)


class _Latest:
    """The last view that could be had, and why there is none newer."""

    def __init__(self, view: Json, look: Callable[[], Json], every: float) -> None:
        self.shown: tuple[Json, str | None] = view, None
        Thread(target=self._keep_looking, args=(look, every), daemon=True).start()

    def _keep_looking(self, look: Callable[[], Json], every: float) -> None:
        while True:
            time.sleep(every)
            try:
                self.shown = look(), None
            except DibsError as error:
                self.shown = self.shown[0], error.message


def show_live(view: Json, look: Callable[[], Json], every: float) -> None:
    console, latest = Console(), _Latest(view, look, every)
    caught: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, lambda number, _: caught.append(number))
    while True:
        with _keys_at_once(), console.screen() as screen:
            drawn = None
            while not caught:
                size = os.get_terminal_size()
                if drawn != (latest.shown, size):
                    drawn = (view, trouble), _ = latest.shown, size
                    console.size = width, height = size.columns or 80, size.lines or 24
                    screen.update(*lay_out(view, width, height, trouble))
                if _wants_to_leave():
                    return
        if caught.pop() != signal.SIGTSTP:
            return
        os.kill(os.getpid(), signal.SIGSTOP)  # Ctrl-Z, now that the shell has its screen back.


def _wants_to_leave() -> bool:
    if not select.select([KEYBOARD], [], [], TICK)[0]:
        return False
    keys = os.read(KEYBOARD, 1024)
    return not keys or not LEAVING_KEYS.isdisjoint(keys)


@contextmanager
def _keys_at_once() -> Iterator[None]:
    settings = termios.tcgetattr(KEYBOARD)
    tty.setcbreak(KEYBOARD, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # The terminal may have gone.
            termios.tcsetattr(KEYBOARD, termios.TCSADRAIN, settings)
