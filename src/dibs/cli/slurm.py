"""Slurm's commands as `dibs sbatch` and so on, and `dibs slurm`, which gives them their bare names."""

import sys
from pathlib import Path

import click

from dibs.cli.output import json_option, notice, print_json, say
from dibs.integrations.slurm import dispatch


class _SlurmCommand(click.Command):
    """Click reads none of its arguments: here -h is not help, and -- is the command's own."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        sys.exit(dispatch.run(str(self.name), ctx.args))


sbatch = _SlurmCommand("sbatch", help="Submit a Slurm batch script.")
srun = _SlurmCommand("srun", help="Run a command as Slurm's srun does.")
squeue = _SlurmCommand("squeue", help="List jobs as Slurm's squeue does.")
sacct = _SlurmCommand("sacct", help="Show past jobs as Slurm's sacct does.")
sinfo = _SlurmCommand("sinfo", help="Show pools and nodes as Slurm's sinfo does.")
scancel = _SlurmCommand("scancel", help="Cancel or signal jobs as Slurm's scancel does.")
scontrol = _SlurmCommand("scontrol", help="Show, hold or requeue jobs as Slurm's scontrol does.")

_folder = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@click.group()
def slurm() -> None:
    """Give Slurm's commands their bare names."""


@slurm.command()
@_folder
@json_option
def link(folder: Path, as_json: bool) -> None:
    """Put sbatch, squeue and the rest into FOLDER, for scripts and tools that call them."""
    from dibs.integrations.slurm import links

    links.link(folder)
    if as_json:
        print_json({"folder": str(folder.absolute()), "linked": dispatch.COMMANDS})
    else:
        say(f"Linked {', '.join(dispatch.COMMANDS)} in {folder}.")
    if warning := links.path_warning(folder):
        notice(warning)


@slurm.command()
@_folder
@json_option
def unlink(folder: Path, as_json: bool) -> None:
    """Take out of FOLDER what `link` put there."""
    from dibs.integrations.slurm import links

    removed = links.unlink(folder)
    if as_json:
        print_json({"folder": str(folder.absolute()), "removed": removed})
    else:
        say(f"Removed {', '.join(removed)} from {folder}." if removed else f"Dibs has no links in {folder}.")
