"""`dibs policy` and `dibs audit`."""

import sys

import click

from dibs.cli.options import file_name, read_text
from dibs.cli.output import Json, json_option, moment, notice, print_json, print_table, say, some_of
from dibs.cli.previews import print_preview
from dibs.cli.session import connect


@click.group()
def policy() -> None:
    """Show, preview, replace or roll back the site's settings."""


@policy.command()
@click.argument("version", type=click.IntRange(min=0), required=False)
@json_option
def show(version: int | None, as_json: bool) -> None:
    """Print the policy in force, or an earlier VERSION, as it was written."""
    found = connect().policy(version)
    if as_json:
        print_json(found)
        return
    if not found["version"]:
        notice("No policy has been applied, so every setting has its default.")
    stamp = f"# based on version {found['version']}: keep this line, and `apply` will not undo later changes\n"
    click.echo((stamp + found["text"]).removesuffix("\n"))


@policy.command()
@click.argument("file")
@click.option("--dry-run", is_flag=True, help="Check it and show the diff, and change nothing.")
@click.option("--based-on", metavar="VERSION", help="The version that it replaces. Default: the last that you saw.")
@json_option
def apply(file: str, dry_run: bool, based_on: str | None, as_json: bool) -> None:
    """Replace the policy with FILE: all of it, or none."""
    outcome = connect().apply_policy(read_text(file), file_name=file_name(file), based_on=based_on, dry_run=dry_run)
    _report(outcome, as_json, "It is valid. Nothing was applied." if dry_run else "Nothing has changed.")


@policy.command()
@click.argument("file")
@click.option("--since", metavar="TIME", help="How far back to replay. Default: 7d.")
@json_option
def preview(file: str, since: str | None, as_json: bool) -> None:
    """Say what FILE would do to recent jobs, the queue and saved projects. It changes nothing."""
    text, client = read_text(file), connect()
    if sys.stderr.isatty():
        notice("Replaying recent jobs under both policies. A busy site takes up to a minute.")
    (print_json if as_json else print_preview)(client.preview_policy(text, file_name=file_name(file), since=since))


@policy.command()
@click.argument("version", type=click.IntRange(min=0), required=False)
@json_option
def rollback(version: int | None, as_json: bool) -> None:
    """Bring back VERSION, or the one before the latest, as a new version."""
    _report(connect().rollback_policy(version), as_json, "Nothing has changed.")


def _report(outcome: Json, as_json: bool, if_not_applied: str) -> None:
    if as_json:
        print_json(outcome)
    elif outcome["diff"]:
        say(outcome["diff"])
    in_force = f"Policy version {outcome['version']} is in force."
    notice("\n".join([*outcome["notices"], in_force if outcome["applied"] else f"{if_not_applied} {in_force}"]))


@policy.command()
@json_option
def history(as_json: bool) -> None:
    """List the versions, with who changed what."""
    versions = connect().policy_history()
    if as_json:
        print_json(versions)
    elif versions:
        rows = ([v["version"], moment(v["at"]), v["by"], v["source"], some_of(v["changes"])] for v in versions)
        print_table(["VERSION", "APPLIED", "BY", "FROM", "CHANGED"], rows)
    else:
        notice("No policy has been applied.")


@click.command()
@click.option("--limit", type=click.IntRange(min=1), default=100, metavar="N", help="The latest N. Default: 100.")
@json_option
def audit(limit: int, as_json: bool) -> None:
    """Show who changed what. Only site administrators see other people's changes."""
    lines = connect().audit(limit=limit)
    if as_json:
        print_json(lines)
    elif lines:
        print_table(["WHEN", "BY", "AS", "ACTION", "SUBJECT", "DETAILS"], map(_audit_row, lines))
    else:
        notice("Nothing has been changed yet.")


def _audit_row(line: Json) -> list[object]:
    details = line["details"] | {"expires": moment(line["details"].get("expires"))}
    text = "; ".join(f"{name}: {some_of(value)}" for name, value in details.items() if value not in (None, "", []))
    return [moment(line["at"]), line["by"], line["acting_as"], line["action"], line["subject"], text]
