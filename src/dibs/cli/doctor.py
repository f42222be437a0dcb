"""`dibs doctor`."""

import os
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator

import click

from dibs.cli.output import Json, as_text, json_option, print_json, say
from dibs.cli.session import answered_within, connect
from dibs.client import DibsError, personal
from dibs.client.unpublished import look_up
from dibs.core.text.units import format_count
from dibs.home import Home
from dibs.server.doctor.findings import Finding, ok, problem, warning

PATIENCE = 30
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_FIXES = {
    "unauthenticated": "Run `dibs token create` on the server's machine, and put what it prints in DIBS_TOKEN.",
    "no_answer": "See whether its process is stopped or its machine overloaded, and read server.log in its home.",
}


@click.command()
@json_option
def doctor(as_json: bool) -> int:
    """Say what is enforced, what is wrong and how to mend it.

    Exits 1 if there is a problem, and 0 if there are only warnings. It changes nothing, and starts no server.
    """
    findings = list(_examine())
    counts = Counter(finding["level"] for finding in findings)
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            _print(finding)
        say(f"\n{format_count(counts['problem'], 'problem')} and {format_count(counts['warning'], 'warning')}.")
    return 1 if counts["problem"] else 0


def _examine() -> Iterator[Finding]:
    server = None
    try:
        client = connect(start_server=False)
        with answered_within(PATIENCE):
            server = client.server()
        yield from _about_server(server)
        if server["leader"]:
            with answered_within(PATIENCE):
                findings = look_up(client, "/findings")
            yield from findings
    except DibsError as error:
        home = Home.from_environment()
        yield _about_failure(error, home)
        if server is None and not os.environ.get("DIBS_URL", "").strip():
            from dibs.server.doctor.machine import about_machine

            yield from about_machine(home, shared=home.is_shared)


def _about_server(server: Json) -> Iterator[Finding]:
    from importlib.metadata import version

    yield ok("server", f"{server['name']} answers: version {server['version']}, process {server['pid']}.")
    if server["version"] != (ours := version("dibs")):
        fix = "Install the same on both. After an upgrade: `dibs server stop`, then `dibs server start`. Jobs run on."
        yield warning("version", f"The server is version {server['version']}, and this command {ours}.", fix)
    for trouble in server["troubles"]:
        yield problem("server", trouble, None)


def _about_failure(error: DibsError, home: Home) -> Finding:
    if error.code != "not_running" or not home.is_ours_to_start:
        return problem("server", error.message, _FIXES.get(error.code))
    unknown = "What is enforced, and the state of nodes, GPUs and jobs, is known only while one runs."
    if home.is_shared or personal.has_crashed(home):
        cause = "has crashed, was killed or could not start" if personal.has_crashed(home) else "is stopped"
        message = f"The server in {home.path} {cause}, so nothing starts and no time limit is kept. {unknown}"
        return problem("server", message, f"Read {home.server_log}, and run: dibs server start")
    return warning("server", f"No server is running in {home.path}. {unknown}", "dibs server start")


def _print(finding: Finding) -> None:
    """A fix stays on one line, so that it can be copied."""
    level, head = finding["level"], f"{finding['level']:9}{finding['check']:13}"
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.wrap(as_text(finding["message"]), max(30, columns - len(head)), break_on_hyphens=False)
    lines += [f"Fix: {as_text(finding['fix'])}"] if finding["fix"] else []
    click.echo(head.replace(level, click.style(level, fg=_COLOURS[level]), 1) + f"\n{' ' * len(head)}".join(lines))
