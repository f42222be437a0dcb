"""The `dibs` command."""

import importlib
import os
import signal
import sys
from collections.abc import Iterator

import click

from dibs.cli.output import notice
from dibs.cli.session import accept_as, refuse_as
from dibs.client import DibsError
from dibs.core.reasons import Refusal

# By what the reader is doing, and then by module.
_SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "Run jobs": {
        "jobs.starting": ("run", "submit"),
        "jobs.steering": ("cancel", "suspend", "resume", "retry", "update", "signal"),
        "projects": ("project",),
        "webhooks": ("webhook",),
    },
    "See how it is going": {
        "jobs.looking": ("ls", "show", "why", "events"),
        "jobs.following": ("logs", "wait"),
        "top.command": ("top",),
        "pages": ("open",),
    },
    "See what you may have": {"limits": ("limits", "apps"), "profiles": ("profiles",), "usage": ("usage",)},
    "Keep pools and notebooks up": {"services.commands": ("service",), "services.replica": ("busy", "replica")},
    "Look after the site": {
        "server": ("server",),
        "doctor": ("doctor",),
        "nodes": ("nodes", "node"),
        "policy": ("policy", "audit"),
        "simulate.command": ("simulate",),
        "database": ("backup", "restore", "database"),
    },
    "Set up your shell": {"tokens": ("token",), "completion.command": ("completion",)},
    "Use Slurm's commands": {"slurm": ("sbatch", "srun", "squeue", "sacct", "sinfo", "scancel", "scontrol", "slurm")},
}
_MODULE_OF = {name: module for section in _SECTIONS.values() for module, names in section.items() for name in names}
_FOR_NO_USER = ("completion.command", "services.replica", "database", "simulate.command", "slurm")

# Other schedulers' words, whose spelling would suggest nothing or the wrong command.
_INSTEAD = {
    "salloc": "For a shell, use `dibs srun --pty bash`.",
    "seff": "`dibs show ID` has what a finished job used.",
    "sstat": "`dibs top` has what running jobs use.",
    **dict.fromkeys(("status", "queue", "jobs", "list", "ps"), "`dibs ls` lists jobs."),
    **dict.fromkeys(("kill", "rm"), "`dibs cancel ID` ends a job."),
}


class _LoadedOnDemand(click.Group):
    """So that a command does not pay for importing the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a name that is not known all are loaded, since click suggests one from among them.
        for name in {cmd_name} & _MODULE_OF.keys() or _MODULE_OF:
            if name not in self.commands:
                self.add_command(getattr(importlib.import_module(f"dibs.cli.{_MODULE_OF[name]}"), name))
                if _MODULE_OF[name] not in _FOR_NO_USER:
                    accept_as(self.commands[name])
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _INSTEAD and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. {_INSTEAD[args[0]]}")
        return super().resolve_command(ctx, args)

    def sections(self, ctx: click.Context) -> Iterator[tuple[str, list[click.Command]]]:
        for title, section in _SECTIONS.items():
            commands = (self.get_command(ctx, name) for names in section.values() for name in names)
            yield title, list(filter(None, commands))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULE_OF))
        for title, commands in self.sections(ctx):
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:{width}}", each.get_short_help_str(200)) for each in commands])


@click.group(cls=_LoadedOnDemand, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="dibs", message="%(prog)s %(version)s")
def dibs() -> None:
    """Dibs shares a lab's compute among its people, and can always say why.

    Try:  dibs run --cpu 2 --memory 4Gi -- python train.py
    """
    name = click.get_current_context().invoked_subcommand
    if _MODULE_OF.get(name or "") in _FOR_NO_USER:
        refuse_as(name)


accept_as(dibs)


def main() -> None:
    if "_DIBS_COMPLETE" in os.environ:
        importlib.import_module("dibs.cli.completion.command").register_shells()
    try:
        sys.exit(dibs.main(prog_name="dibs", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except DibsError as error:
        problems = error.details.get("problems", ())
        _fail("\n".join(_in_terms_of_flags(**problem) for problem in problems) or error.message)
    except Refusal as refusal:
        _fail(refusal.reason.message)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")


def _in_terms_of_flags(field: str, message: str) -> str:
    """Unless the value came as an argument."""
    name, *within = field.partition("[")[0].split(".")
    if name == "sidecars":
        name = "-".join(["sidecar", *(part for part in within[1:] if part != "command")])
    flag = f"--{name.replace('_', '-')}"
    return f"{flag}: {message}" if name and any(word.partition("=")[0] == flag for word in sys.argv) else message


def _fail(message: str) -> None:
    notice(f"dibs: {message}")
    sys.exit(1)
