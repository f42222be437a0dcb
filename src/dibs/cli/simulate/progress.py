"""How far a long run has got, on stderr: a bar on a terminal, and elsewhere a line now and then."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from dibs.cli.output import as_text, notice

QUIET_AT_FIRST, REDRAW_EVERY, LINE_EVERY = 0.5, 0.1, 5


@contextmanager
def progress(label: str, clock: Callable[[], float] = time.monotonic) -> Iterator[Callable[[float], None]]:
    """Gives a function to call as often as suits with the part that is done, from 0 to 1."""
    on_terminal, drawn = sys.stderr.isatty(), False
    due = clock() + (QUIET_AT_FIRST if on_terminal else LINE_EVERY)

    def report(part: float) -> None:
        nonlocal due, drawn
        if (now := clock()) < due:
            return
        due, drawn = now + (REDRAW_EVERY if on_terminal else LINE_EVERY), on_terminal
        if on_terminal:
            _redraw(_bar(as_text(label), part, os.get_terminal_size(sys.stderr.fileno()).columns or 80))
        else:
            notice(f"{label}: {int(100 * part)}%")

    try:
        yield report
    finally:
        if drawn:
            _redraw("")


def _bar(label: str, part: float, columns: int) -> str:
    """A line that wrapped could not be drawn over."""
    width = min(30, columns // 3)
    return f"[{'#' * int(width * part):{width}}] {int(100 * part):3}%  {label}"[: columns - 1]


def _redraw(line: str) -> None:
    click.echo(f"\r{line}\x1b[K", nl=False, err=True)
