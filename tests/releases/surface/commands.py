"""Commands, with their flags and arguments."""

import re
from importlib import import_module

import click

from dibs.cli.main import dibs
from dibs.integrations.slurm.batch.flags import SBATCH, SRUN
from dibs.integrations.slurm.dispatch import COMMANDS


def every_command(command=dibs, name="dibs"):
    yield name, command
    context = click.Context(command)
    for below in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from every_command(command.get_command(context, below), f"{name} {below}")


def of_dibs():
    return ((f"command {name}", facts_of(command)) for name, command in every_command())


def facts_of(command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        names = [str(arguments.index(parameter) + 1)] if is_argument else parameter.opts + parameter.secondary_opts
        yield from names if is_argument or parameter.is_flag else (f"{name}=" for name in names)
        yield from (f"{names[-1]}={choice}" for choice in _choices(parameter))
        if parameter.multiple or parameter.nargs == -1:
            yield f"{names[-1]}..."
        if parameter.required:
            yield f"{names[-1]}!"


def _choices(parameter):
    """Most are checked by the server, and only named here."""
    named = (parameter.metavar or "").split("|")
    return getattr(parameter.type, "choices", None) or [each for each in named if re.fullmatch(r"[a-z-]+", each)]


def of_slurm():
    for name in COMMANDS:
        options = {"sbatch": SBATCH, "srun": SRUN}.get(name) or import_module(f"dibs.integrations.slurm.{name}").OPTIONS
        accepted = {flag: option for flag, option in options._by_flag.items() if option.refusal is None}
        bare = [flag for flag, option in accepted.items() if not option.needs_value]
        yield f"slurm {name}", bare + [f"{flag}=" for flag, option in accepted.items() if option.may_have_value]
