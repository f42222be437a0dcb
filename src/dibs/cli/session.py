"""The client that a command uses, how long it waits, and `--as`, which every command that talks to a server takes."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from dibs.client import Client, DibsError
from dibs.core.text.units import format_duration

_ACTING_AS = "dibs.acting_as"


def connect(*, start_server: bool = True) -> Client:
    return Client(acting_as=acting_as(), start_server=start_server)


@contextmanager
def answered_within(seconds: float) -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise DibsError("no_answer", f"The server gave no answer in {format_duration(seconds)}.")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def acting_as() -> str | None:
    return click.get_current_context().meta.get(_ACTING_AS)


def _remember(context: click.Context, _: click.Parameter, user: str | None) -> None:
    if user is not None:
        context.meta[_ACTING_AS] = user


def refuse_as(name: str | None) -> None:
    """The flag may have stood before the name of a command that does not take it."""
    if acting_as() is not None:
        raise click.UsageError(f"{name} cannot act as another user. Leave out --as.")


class ForNoUser(click.Command):
    """In a group whose other commands take `--as`."""

    def invoke(self, ctx: click.Context) -> object:
        refuse_as(self.name)
        return super().invoke(ctx)


def accept_as(command: click.Command) -> None:
    """Gives the flag to a command and to all below it, so that it may stand anywhere before `--`."""
    if isinstance(command, ForNoUser):
        return
    help_text = "Act as this user. For site administrators of a shared server."
    command.params.append(
        click.Option(["--as"], metavar="USER", expose_value=False, callback=_remember, help=help_text)
    )
    for below in command.commands.values() if isinstance(command, click.Group) else ():
        accept_as(below)
