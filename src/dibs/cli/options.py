"""Flags that several commands share. Values go to the server as typed, so one set of rules reads them everywhere."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from dibs.core.text.decoding import LARGEST_DOCUMENT, decoded, read_at_most

Command = TypeVar("Command", bound=Callable[..., Any])


class TakesANumber(click.Command):
    """Lets `-5` through as an argument, and still points out a misspelt flag."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = any(re.match(r"-[0-9]", word) for word in args)
        return super().parse_args(ctx, args)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def split_ids(_: click.Context, __: click.Parameter, values: Sequence[str]) -> list[str] | None:
    if [value.strip().lower() for value in values] == ["none"]:
        return []
    # An empty id stays in, to be refused: it is what a failed `$(dibs submit ...)` leaves.
    return [part for value in values for part in re.split(r"[,\s]+", value.strip())] or None


# Everything from the first word that is not a flag belongs to the command, with or without `--`.
FLAGS_FIRST = {"allow_interspersed_args": False}

resource_options: Callable[[Any], Any] = together(
    click.option("--cpu", metavar="N", help="Cores, such as 2, 0.5 or 500m. `dibs limits` has your defaults."),
    click.option("--memory", metavar="SIZE", help="Memory, such as 4Gi or 512M."),
    click.option("--gpu", metavar="N", help="Whole GPUs, or a fraction of one."),
    click.option("--gpu-model", metavar="MODEL", help="Words of the model's name, such as A100; or any."),
    click.option("--cpu-limit", metavar="N", help="Let it use idle CPU up to this. Default: what is reserved."),
    click.option("--memory-limit", metavar="SIZE", help="Kill it only past this. Default: what is reserved."),
    click.option("--pool", metavar="NAME[,NAME]", help="The pools of nodes to run in, the preferred one first."),
    click.option("--fallback/--no-fallback", default=None, help="Whether other pools will do when those are full."),
    click.option("--node-type", metavar="NAME", help="Only a node of this type, raised for it if need be."),
    click.option("--slots", metavar="N", help="Control slots to take on the node that runs it. Default: 0."),
    click.option("--time-limit", metavar="TIME", help="Stop it after this long: 90s, 1h30m, 1:30:00 or none."),
    click.option("--priority", metavar="low|normal|high", help="Higher goes first. Default: normal."),
    click.option("--preempt", metavar="never|freeze|requeue", help="How it gives way to others. Default: never."),
)

size_options: Callable[[Any], Any] = together(
    resource_options,
    click.option("--retries", metavar="N", help="Times to try again after a failure."),
    click.option("--nodes", metavar="N", help="A gang: this size on each of N nodes, all started at once."),
)

_after_option = partial(click.option, "--after", metavar="ID[,ID]", multiple=True, callback=split_ids)
after_option = _after_option(help="Wait for these jobs to succeed.")
people_argument = click.argument("people", metavar="USER|group:GROUP...", nargs=-1, required=True)

urgency_options: Callable[[Any], Any] = together(
    click.option("--deadline", metavar="TIME", help="Interrupt what is still busy after this long."),
    click.option("--force", is_flag=True, help="Interrupt what is busy now."),
)

terms_options: Callable[[Any], Any] = together(
    click.option("--name", metavar="NAME", help="What to call it. Default: the app's or the program's name."),
    size_options,
    _after_option(help="Wait for these jobs to succeed; or to end or fail, as in 12:ended or 12:failed."),
)

choice_options: Callable[[Any], Any] = together(
    click.option("--app", metavar="NAME[@VERSION]", help="One of `dibs apps`. Words after -- go to it."),
    click.option("--profile", metavar="NAME", help="A size from `dibs profiles list`."),
    click.option("--image", metavar="IMAGE", help="A container image, where the back end runs those."),
)


def read_text(path: str, largest: int = LARGEST_DOCUMENT) -> str:
    with click.open_file(path, "rb") as file:
        return decoded(read_at_most(largest, file, file_name(path)), file_name(path))


def file_name(path: str) -> str:
    return "stdin" if path == "-" else Path(path).name
