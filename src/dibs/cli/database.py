"""`dibs database`. These work on the database itself, and need no server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from dibs.cli.output import json_option, notice, print_json, say
from dibs.core.reasons import Refusal
from dibs.home import Home


@contextmanager
def _own_home() -> Iterator[Home]:
    from dibs.store.database import Unreachable

    home = Home.from_environment()
    if not home.is_ours_to_start:
        raise Refusal("forbidden", f"{home.path} is the home of a shared server, whose database only root can reach.")
    try:
        yield home
    except Unreachable as error:
        raise Refusal("unavailable", f"{error}.") from None


@click.group()
def database() -> None:
    """Move the site in DIBS_HOME to PostgreSQL, or back it up."""


@database.command()
@click.argument("url", envvar="DIBS_DATABASE")
@json_option
def move(url: str, as_json: bool) -> None:
    """Move the site from SQLite to the empty PostgreSQL database at URL.

    Stop the server first. Running jobs go on, and the next server adopts them. To keep a password out of `ps`, give
    the URL in DIBS_DATABASE.
    """
    from dibs.store.upkeep import moving

    with _own_home() as home:
        done = moving.move(home, url.strip())
    notice(
        f"Moved {sum(done.rows.values()):,} rows to {done.database}, which servers in {home.path} now use.\n"
        f"The SQLite file is kept as {done.fallback}."
    )
    if os.environ.get("DIBS_DATABASE", "").strip() not in ("", url.strip()):
        notice("DIBS_DATABASE names another database, and overrides this one. Unset it before starting the server.")
    if as_json:
        print_json(done._asdict() | {"fallback": str(done.fallback)})


@database.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--keep", metavar="N", type=click.IntRange(min=1), help="Then remove all but the newest N backups there.")
@json_option
def backup(folder: Path, keep: int | None, as_json: bool) -> None:
    """Write a dated copy of the site into FOLDER, as a SQLite file, and print its path. The server may be running."""
    from dibs.store.upkeep import backups

    with _own_home() as home:
        path = backups.back_up(home.location(), folder)
    removed = backups.prune(path, keep) if keep else []
    if as_json:
        print_json({"path": str(path), "bytes": path.stat().st_size, "removed": list(map(str, removed))})
    else:
        say(str(path))
