"""`dibs project`."""

import shlex
import sys
from typing import Any

import click

from dibs.cli.options import choice_options, file_name, people_argument, read_text, size_options
from dibs.cli.output import (
    Json,
    app_text,
    figures_text,
    json_option,
    notice,
    pass_on_notices,
    print_json,
    print_table,
    resources_text,
    say,
)
from dibs.cli.session import connect
from dibs.client import DibsError
from dibs.core.reasons import listing
from dibs.core.text.units import format_count

_name = click.argument("name", metavar="PROJECT")


@click.group()
def project() -> None:
    """Save, run and share graphs of steps. Someone else's project is OWNER/NAME."""


@project.command()
@click.argument("file")
@json_option
def apply(file: str, as_json: bool) -> None:
    """Save the project in FILE, in place of any of yours with its name."""
    _report_saved(connect().apply_project(read_text(file), file_name=file_name(file)), as_json)


@project.command("set")
@_name
@click.argument("step")
@size_options
@choice_options
@click.option("--unset", metavar="NAME", multiple=True, help="Drop an override, such as memory.")
@json_option
def set_step(name: str, step: str, as_json: bool, **changes: Any) -> None:
    """Save resources on one step, or upgrade its app. The step keeps whatever is not named."""
    _report_saved(connect().set_step(name, step, **changes), as_json)


def _report_saved(saved: Json, as_json: bool) -> None:
    if as_json:
        print_json(saved)
    notice("\n".join([f"Saved {saved['name']}, with {format_count(len(saved['steps']), 'step')}.", *saved["notices"]]))


@project.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List your projects, and those that are shared with you."""
    found = connect().projects()
    if as_json:
        print_json(found)
    elif found:
        rows = (
            [p["name"], p["owner"], len(p["steps"]), listing(p["shared_with"]) or None, p["description"]] for p in found
        )
        print_table(["PROJECT", "OWNER", "STEPS", "SHARED WITH", "DESCRIPTION"], rows)
    else:
        notice("There are no projects yet. `dibs project apply FILE` saves one.")


@project.command()
@_name
@json_option
def show(name: str, as_json: bool) -> None:
    """Show each step: what is saved on it, and what you would get."""
    found = connect().project(name)
    if as_json:
        print_json(found)
        return
    shared = f", shared with {listing(found['shared_with'])}" if found["shared_with"] else ""
    say(f"{found['owner']}/{found['name']}{shared}. {found['description']}".strip() + "\n")
    print_table(["STEP", "AFTER", "OVERRIDES", "YOU GET", "RUNS"], map(_step_row, found["steps"]))
    for step in found["steps"]:
        if step["problem"]:
            say(f"\nStep {step['name']}: {_shortfall_text(step)}")


def _step_row(step: Json) -> list[object]:
    overrides = figures_text({key: step[key] for key in ("profile", "image") if step[key]} | step["overrides"])
    gets = resources_text({"gpu_model": None, **step}) if step["resources"] else "refused"
    runs = " ".join(
        filter(None, ["service:" if step["is_service"] else None, app_text(step), shlex.join(step["command"])])
    )
    return [step["name"], ", ".join(step["after"]) or None, overrides, gets, runs]


def _shortfall_text(shortfall: Json) -> str:
    instead = shortfall["instead"]
    then = (
        f"With --fit it would get {resources_text(instead)} instead."
        if instead
        else "There is nothing to give instead."
    )
    return f"{shortfall['problem']['message']} {then}"


@project.command()
@_name
@click.option("--fit", is_flag=True, help="Give each step the nearest that you may have, rather than refuse.")
@click.option("--directory", metavar="DIR", help="Where the steps start. Default: here.")
@json_option
def run(name: str, fit: bool, directory: str | None, as_json: bool) -> None:
    """Check every step, submit them all under your own limits, and print the jobs' ids."""
    started = connect().run_project(name, fit=fit, directory=directory)
    pass_on_notices(started)
    if as_json:
        print_json(started)
        return
    for service in started["services"]:
        notice(f"Step {service['step']} is service {service['name']}, with {resources_text(service)} for each replica.")
    for job in started["jobs"]:
        notice(f"Step {job['step']} is job {job['id']}, with {resources_text(job)}.")
    for job in started["jobs"]:
        say(job["id"])


@project.command()
@_name
@people_argument
@click.option("-y", "--yes", is_flag=True, help="Go ahead after the report, without asking.")
@json_option
def share(name: str, people: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Report what these people could not run or afford, and share once you confirm."""
    client = connect()
    report = client.share_project(name, people, dry_run=not yes)
    if as_json:
        print_json(report)
    else:
        lines = [f"{each['user']}, step {each['step']}: {_shortfall_text(each)}" for each in report["shortfalls"]]
        short = {each["user"] for each in report["shortfalls"]}
        if fine := [user for user in report["people"] if user not in short]:
            lines.append(f"{listing(fine, most=9)} can run every step as it is saved.")
        say("\n".join(lines) or "That names nobody but the owner, so far.")
    if not yes:
        if as_json or not sys.stdin.isatty() or not click.confirm("Share it?", err=True):
            raise DibsError("not_confirmed", "Nothing was shared. Add --yes to go ahead.")
        client.share_project(name, people)
    notice(f"Shared {name} with {listing(people)}. It runs under the limits of whoever runs it.")


@project.command()
@_name
@people_argument
@json_option
def unshare(name: str, people: tuple[str, ...], as_json: bool) -> None:
    """Stop sharing it with these people."""
    found = connect().unshare_project(name, people)
    if as_json:
        print_json(found)
    notice(f"{name} is now shared with {listing(found['shared_with']) or 'nobody'}.")


@project.command()
@_name
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete it. Jobs that it has started go on."""
    found = connect().delete_project(name)
    if as_json:
        print_json(found)
    notice(f"Deleted {found['owner']}/{found['name']}.")
