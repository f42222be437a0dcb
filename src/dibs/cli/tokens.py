"""`dibs token`."""

import click

from dibs.cli.output import Json, json_option, moment, notice, print_json, print_table, say
from dibs.cli.session import connect


@click.group()
def token() -> None:
    """Make and end tokens, for use over TCP."""


@token.command()
@click.option("--name", metavar="NAME", help="What it is for.")
@click.option("--expires-in", metavar="TIME", help="How long it lasts, such as 12h or 90d. Default: for ever.")
@json_option
def create(name: str | None, expires_in: str | None, as_json: bool) -> None:
    """Make a token, and print it. It cannot be shown again."""
    made = connect().create_token(name=name, expires_in=expires_in)
    if as_json:
        print_json(made)
    else:
        notice(f"{_line(made)} Put it in DIBS_TOKEN; it cannot be shown again.")
        say(made["token"])


@token.command("list")
@click.option("-a", "--all", "everyones", is_flag=True, help="Everyone's. For site administrators.")
@json_option
def list_tokens(everyones: bool, as_json: bool) -> None:
    """List your tokens."""
    found = connect().tokens(all=everyones)
    if as_json:
        print_json(found)
    elif found:
        rows = (
            [t["id"], t["user"], t["made_by"], t["state"], moment(t["created"]), moment(t["expires"]), t["name"]]
            for t in found
        )
        print_table(["ID", "USER", "MADE BY", "STATE", "CREATED", "EXPIRES", "NAME"], rows)
    else:
        notice("There are no tokens. `dibs token create` makes one.")


@token.command()
@click.argument("token_id", metavar="ID")
@click.option("--expires-in", metavar="TIME", required=True, help="How much longer it lasts, such as 1h.")
@json_option
def expire(token_id: str, expires_in: str, as_json: bool) -> None:
    """Bring a token's end forward, which leaves time to swap in another."""
    _report(connect().expire_token(token_id, expires_in=expires_in), as_json)


@token.command()
@click.argument("token_id", metavar="ID")
@json_option
def revoke(token_id: str, as_json: bool) -> None:
    """End a token at once."""
    _report(connect().revoke_token(token_id), as_json)


def _line(found: Json) -> str:
    until = f" until {moment(found['expires'])}" if found["state"] == "active" and found["expires"] else ""
    return f"Token {found['id']} of {found['user']} is {found['state']}{until}."


def _report(found: Json, as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        notice(_line(found))
