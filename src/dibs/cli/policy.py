"""`dibs policy`."""

import click

from dibs.cli.options import file_name, read_text
from dibs.cli.output import json_option, notice, print_json
from dibs.cli.session import connect


@click.group()
def policy() -> None:
    """Show or replace the site's settings."""


@policy.command()
@json_option
def show(as_json: bool) -> None:
    """Print the policy in force, as it was written."""
    found = connect().policy()
    if as_json:
        print_json(found)
    elif found["version"]:
        click.echo(found["text"].removesuffix("\n"))
    else:
        notice("No policy has been applied, so every setting has its default.")


@policy.command()
@click.argument("file")
@json_option
def apply(file: str, as_json: bool) -> None:
    """Replace the policy with FILE: all of it, or none."""
    applied = connect().apply_policy(read_text(file), file_name(file))
    if as_json:
        print_json(applied)
    else:
        notice(f"Policy version {applied['version']} is in force.")
