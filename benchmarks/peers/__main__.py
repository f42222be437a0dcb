"""As root, from the repository: .venv/bin/python -m benchmarks.peers [SYSTEM]... See docs/performance.md."""

import os
import tempfile
from pathlib import Path

import click

from benchmarks.peers import dibs, hyperqueue, nomad, slurm
from benchmarks.peers.measures import measure
from benchmarks.peers.table import ROWS, amount, print_table

SYSTEMS = {"Slurm": slurm.running, "Nomad": nomad.running, "HyperQueue": hyperqueue.running, "Dibs": dibs.running}
ON_DISK = "/var/tmp"  # /tmp is often in memory, where a sync costs nothing.


@click.command()
@click.argument("systems", nargs=-1, type=click.Choice(list(SYSTEMS), case_sensitive=False))
def main(systems: tuple[str, ...]) -> None:
    """Starts, measures and removes each of these systems in turn, or all four, and prints a table."""
    figures: dict[str, dict[str, float]] = {name: {} for name in systems or SYSTEMS}
    versions = {}
    for name, found in figures.items():
        with tempfile.TemporaryDirectory(prefix="dibs-peers-", dir=ON_DISK) as temporary:
            folder = Path(temporary)
            folder.chmod(0o755)
            os.sync()  # What the last system left unwritten is not this one's to wait for.
            with SYSTEMS[name](folder / "system") as system:
                versions[name] = system.version
                for key, figure in measure(system, folder):
                    found[key] = figure
                    click.echo(f"{name}: {ROWS[key].title}: {amount(figure, ROWS[key])}", err=True)
    print_table(figures, versions)


main()
