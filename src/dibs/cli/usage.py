"""`dibs usage`."""

import click


@click.command()
def usage() -> None:
    """Report what has been used, and advise on what to ask for."""
