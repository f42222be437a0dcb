"""`dibs backup`, `dibs restore` and `dibs database`. These work on the database itself, and need no server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from dibs.cli.output import json_option, notice, print_json, say, some_of
from dibs.core.reasons import Refusal
from dibs.home import Home


@contextmanager
def _own_home() -> Iterator[Home]:
    from dibs.store.database import Unreachable

    home = Home.from_environment()
    if not home.is_ours_to_start:
        raise Refusal("forbidden", f"{home.path} is the home of a shared server, whose database only root can reach.")
    if os.environ.get("DIBS_URL", "").strip():
        notice(f"This command does not use DIBS_URL. It works on the site in {home.path}.")
    try:
        yield home
    except Unreachable as error:
        raise Refusal("unavailable", f"{error}.") from None


@click.group()
def database() -> None:
    """Move the site in DIBS_HOME to PostgreSQL."""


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
        print_json({"database": done.database, "rows": done.rows, "fallback": str(done.fallback)})


@click.command()
@click.argument("path", required=False)
@click.option("--keep", metavar="N", type=click.IntRange(min=1), help="Then remove all but the newest N in the folder.")
@json_option
def backup(path: str | None, keep: int | None, as_json: bool) -> None:
    """Copy the site into one file, and print its path. The server may be running.

    PATH is a new file, such as site.db, or a folder to put a dated one in. Default: `backups` in the site's home.

    A backup holds jobs, services, projects, the policy, usage, tokens and keys, so keep it private. It does not hold
    jobs' output, or the server's flags.
    """
    from dibs.server.recovery.checking import check_before_a_backup
    from dibs.store.upkeep import backups

    if path == "-":  # Or a pipe would be given the name of a backup, and pass for one.
        raise Refusal("invalid", "A backup cannot be written to standard output. Name a new file, or a folder.")
    with _own_home() as home:
        target = Path(path).absolute() if path else home.backups
        if target.is_dir() or (path or "").endswith("/") or not (target.suffix or target.exists()):
            target = backups.next_in(target)
        elif keep:
            raise Refusal("invalid", f"--keep is for a folder, and {path} names a file. For a new folder, end it in /.")
        check_before_a_backup(home)
        backups.back_up(home.location(), target)
    removed = backups.remove_surplus(target, keep) if keep else []
    if as_json:
        print_json({"path": str(target), "bytes": target.stat().st_size, "removed": list(map(str, removed))})
    else:
        say(str(target))


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@click.option("--empty", is_flag=True, help="Begin an empty site instead, where there is no backup to go back to.")
@click.option("--force", is_flag=True, help="Stop the running jobs that the restored site would not know of.")
@json_option
def restore(file: Path | None, empty: bool, force: bool, as_json: bool) -> None:
    """Put the site back as it was in the backup FILE, and keep what that replaces.

    Stop the server first. Jobs that were waiting at the time of the backup run, even if they have run since.
    """
    from dibs.server.recovery import restoring

    if empty == (file is not None):
        raise click.UsageError("Give either the FILE of a backup, or --empty.")
    with _own_home() as home:
        done = restoring.restore(home, file, may_stop_jobs=force)
    lines = {
        f"The site in {home.path} is {f'as it was in {file}' if file else 'empty'}.": True,
        f"What that replaces is kept in {done.replaced}.": done.replaced,
        f"Stopped the jobs that it does not know to be running: {some_of(done.stopped)}.": done.stopped,
        f"It has forgotten the later runs of these jobs, which may run again: {some_of(done.forgotten)}.": (
            done.forgotten
        ),
        "If the old site had work on a cluster, that goes on until you remove it there.": empty,
        "A job that was unfinished at the backup runs again, unless its record or its cluster still has it.": file,
        "Any token that has been revoked since works again.": file,
        "It is now in SQLite, and PostgreSQL is as it was. To go back there: dibs database move EMPTY_DATABASE_URL": (
            done.was_in_postgresql
        ),
        "No server has run in this home, and a backup holds no flags. Before any other command, run `dibs server "
        "start` with the site's flags, such as --shared. Without them, waiting jobs may fail.": (
            file and not home.flags.exists()
        ),
    }
    notice("\n".join(line for line, applies in lines.items() if applies))
    if as_json:
        shown = {"next_id": str(done.next_id), "stopped": done.stopped, "forgotten": done.forgotten}
        print_json({"replaced": done.replaced and str(done.replaced), **shown})
