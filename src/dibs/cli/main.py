"""The `dibs` command."""

import signal
import sys

import click

from dibs.cli import (
    following,
    limits,
    looking,
    nodes,
    policy,
    profiles,
    projects,
    replica,
    server,
    services,
    simulate,
    starting,
    steering,
    tokens,
    usage,
)
from dibs.cli.output import notice
from dibs.cli.session import accept_as
from dibs.client import DibsError
from dibs.core.reasons import Refusal


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="dibs", message="%(prog)s %(version)s")
def dibs() -> None:
    """Dibs shares a lab's compute among its people, and can always say why.

    Try:  dibs run --cpu 2 --memory 4Gi -- python train.py
    """


for command in (
    *(starting.run, starting.submit),
    *(looking.ls, looking.show, looking.why, looking.events),
    *(services.service, nodes.nodes, nodes.node),
    *(following.logs, following.wait),
    *(steering.cancel, steering.suspend, steering.resume, steering.retry, steering.update),
    *(limits.limits, limits.apps, profiles.profiles, projects.project, usage.usage),
    *(policy.policy, policy.audit, tokens.token, server.server),
):
    dibs.add_command(command)
accept_as(dibs)
for command in (replica.busy, replica.replica, simulate.simulate):
    dibs.add_command(command)


def main() -> None:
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
