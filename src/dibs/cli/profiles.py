"""`dibs profiles`."""

import click


@click.group()
def profiles() -> None:
    """List named sizes, or make them from nodes."""
