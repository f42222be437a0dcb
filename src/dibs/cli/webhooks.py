"""`dibs webhook`."""

import click

from dibs.cli.output import json_option, print_json, say
from dibs.cli.session import connect


@click.group()
def webhook() -> None:
    """Get the secret that signs the calls of --webhook."""


@webhook.command()
@click.argument("url")
@click.option("--every-job", is_flag=True, help="The site's, for the policy's webhooks.every_job. For administrators.")
@click.option("--rotate", is_flag=True, help="Replace it with a new one first. The old one signs nothing more.")
@json_option
def secret(url: str, every_job: bool, rotate: bool, as_json: bool) -> None:
    """Print the secret that signs the calls about your jobs to the host and port of URL."""
    found = connect().webhook_secret(url, every_job=every_job, rotate=rotate)
    if as_json:
        print_json(found)
    else:
        say(found["secret"])
