"""The values that completion offers for each flag and argument."""

import os
import re
import signal
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from dibs.cli.output import as_text
from dibs.cli.session import answered_within
from dibs.client import Client, DibsError
from dibs.client.unpublished import look_up
from dibs.core.jobs.ids import Outcome

PATIENCE = 2
MOST = 200

Items = Iterable[CompletionItem[Any]]
Source = Callable[[click.Context, str], Items]


def _ask(path: str, **query: object) -> Any:
    with Client(start_server=False) as client:
        return look_up(client, path, **query)


def _jobs(_: click.Context, typed: str, *, finished_too: bool) -> Items:
    """The caller's latest; or after a `_`, the tasks of that array."""
    array, is_task, _task = typed.partition("_")
    if is_task and array.isascii() and array.isdigit():
        jobs = _ask(f"/jobs/{array}/tasks", limit=5 * MOST)
    else:
        jobs = _ask("/jobs", all=finished_too, user=_ask("/me")["user"], limit=MOST, field=["name", "state"])
    return (CompletionItem(job["id"], help=as_text(f"{job['name']} ({job['state']})")) for job in jobs)


def _dependencies(context: click.Context, typed: str) -> Items:
    job, has_outcome, _outcome = typed.partition(":")
    return _plain(f"{job}:{outcome}" for outcome in Outcome) if has_outcome else _unfinished(context, typed)


def _owned(path: str, *_: object) -> Items:
    user, found = _ask("/me")["user"], _ask(path, brief=True)
    return _plain(each["name"] if each["owner"] == user else f"{each['owner']}/{each['name']}" for each in found)


def _named(path: str, *_: object) -> Items:
    return _plain(each["name"] for each in _ask(path))


def _apps(_: click.Context, typed: str) -> Items:
    apps = _ask("/apps")
    return _plain(f"{app['name']}@{app['version']}" if "@" in typed and app["version"] else app["name"] for app in apps)


def _pools(*_: object) -> Items:
    return _plain(_ask("/occupancy", limit=0, users=0)["totals"]["pools"])


def _signals(*_: object) -> Items:
    return _plain(each.name.removeprefix("SIG") for each in signal.Signals)


def _paths(kind: str, _: click.Context, typed: str) -> Items:
    return [CompletionItem(typed, type=kind)]


def _command(context: click.Context, typed: str) -> Items:
    if context.params.get("command") or not typed or "/" in typed:
        return _paths("file", context, typed)
    return _plain(sorted(path.name for folder in os.get_exec_path() for path in Path(folder).glob("*")))


def _plain(values: Iterable[str]) -> Items:
    return map(CompletionItem, dict.fromkeys(values))


_unfinished, _any_job = partial(_jobs, finished_too=False), partial(_jobs, finished_too=True)
_files, _folders, _nodes = partial(_paths, "file"), partial(_paths, "dir"), partial(_named, "/nodes")
# By the parameter's name, or by that after its top-level command where that makes a difference.
_SOURCES: dict[str, Source] = {
    **dict.fromkeys(("job_id", "ids"), _unfinished),
    **dict.fromkeys(("show job_id", "logs job_id", "events job_id", "retry job_id", "update job_id"), _any_job),
    **dict.fromkeys(("file", "kubernetes"), _files),
    **dict.fromkeys(("node name", "nodes names"), _nodes),
    "after": _dependencies,
    "app": _apps,
    "command": _command,
    "directory": _folders,
    "pool": _pools,
    "profile": partial(_named, "/profiles"),
    "project name": partial(_owned, "/projects"),
    "service name": partial(_owned, "/services"),
    "signal name": _signals,
}
_TAKE_LISTS = ("after", "pool")


def offer_values(command: click.Command, top_level: str) -> None:
    """Teaches the parameters of the command, and of all below it."""
    for parameter in command.params:
        if source := _source_for(parameter, top_level):
            parameter.shell_complete = partial(_complete, source, parameter.name in _TAKE_LISTS)  # type: ignore[method-assign]
    for below in command.commands.values() if isinstance(command, click.Group) else ():
        offer_values(below, top_level)


def _source_for(parameter: click.Parameter, top_level: str) -> Source | None:
    if re.fullmatch(r"[a-z-]+(\|[a-z-]+)+", choices := parameter.metavar or ""):
        return lambda *_: _plain(choices.split("|"))
    if choices.startswith("FILE"):
        return _files
    special = _SOURCES.get(f"{top_level} {parameter.name}") if isinstance(parameter, click.Argument) else None
    return special or _SOURCES.get(parameter.name or "")


def _complete(source: Source, takes_list: bool, context: click.Context, incomplete: str) -> list[CompletionItem[Any]]:
    """With no server, or a slow one, it offers nothing and says nothing."""
    before, comma, typed = incomplete.rpartition(",") if takes_list else ("", "", incomplete)
    try:
        with answered_within(PATIENCE):
            items = list(source(context, typed))
    except DibsError:
        return []
    fitting = (item for item in items if item.value.startswith(typed) and item.value.isprintable())
    return [CompletionItem(before + comma + item.value, item.type, item.help) for item in fitting]
