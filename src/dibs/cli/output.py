"""Printing. Results go to stdout; notices and errors go to stderr."""

import json
import sys
import time
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from dibs.core.reasons import escaped, listing
from dibs.core.text.units import format_bytes, format_duration

Json = Mapping[str, Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

MOST_NAMED = 5
_NOTHING = "-"
_COLOURS = {"running": "green", "failed": "red", "refused": "red", "unknown": "red", "pending": "yellow"}


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_json_list(texts: Sequence[str]) -> None:
    """Of items that are JSON already. Only a terminal needs them read and laid out."""
    if sys.stdout.isatty():
        print_json(list(map(json.loads, texts)))
    else:
        click.echo(f"[{','.join(texts)}]", color=True)  # Or it would be searched for colours to strip.


def as_text(value: object) -> str:
    return _NOTHING if value is None else escaped(str(value))


def say(message: str, *, err: bool = False) -> None:
    click.echo("\n".join(map(as_text, message.split("\n"))), err=err)


def notice(message: str) -> None:
    say(message, err=True)


def pass_on_notices(answer: Json) -> None:
    for message in answer["notices"]:
        notice(message)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column is not padded, so it may be long."""
    columns = map(_column, zip(heads, *rows, strict=True))
    click.echo("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))


def _column(cells: Sequence[object]) -> list[str]:
    """Its head comes first. Each distinct cell is drawn once, since a long table repeats most of them."""
    texts = [_NOTHING if cell is None else str(cell) for cell in cells]
    shown = {text: as_text(text) for text in set(texts)}
    width, colours = max(map(_width, shown.values())), _COLOURS if texts[0] == "STATE" else {}
    drawn = {
        text: (click.style(cell, fg=colours[cell]) if cell in colours else cell) + " " * (width - _width(cell))
        for text, cell in shown.items()
    }
    return [drawn[text] for text in texts]


def print_fields(fields: Mapping[str, object]) -> None:
    """Leaves out the empty ones."""
    shown = {name: value for name, value in fields.items() if value not in (None, "")}
    width = max(map(len, shown)) + 1
    click.echo("\n".join(f"{name + ':':<{width}} {as_text(value)}" for name, value in shown.items()))


def moment(seconds: float | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))


def some_of(value: object) -> str:
    return listing(value, most=MOST_NAMED) if isinstance(value, list) else str(value)


def app_text(work: Json) -> str | None:
    """Of a job, a service or a step. A step's app may have its version already."""
    return "@".join(filter(None, [work["app"].partition("@")[0], work["app_version"]])) if work["app"] else None


def resources_text(job: Json) -> str:
    resources, model = job["resources"], job["gpu_model"]
    gpu = f", {resources['gpu']} {model + ' ' if model else ''}GPU" if resources["gpu"] else ""
    return f"{resources['cpu']} CPU, {format_bytes(resources['memory'])}{gpu}"


def figure_text(name: str, value: Any) -> str:
    """As it would be typed."""
    if value is None:
        return "any" if name == "gpu_model" else "no limit"
    if name.startswith("memory"):
        return format_bytes(value)
    return format_duration(value) if name == "time_limit" else str(value)


def figures_text(figures: Json) -> str | None:
    return ", ".join(f"{name} {figure_text(name, value)}" for name, value in figures.items()) or None


def tasks_text(array: Json) -> str:
    return ", ".join(f"{count} {state}" for state, count in array["states"].items())


def state_line(job: Json) -> str:
    """Such as "Job 12 (train) failed. It exited with status 3."."""
    state = job["state"]
    verb = {"succeeded": state, "failed": state, "cancelled": "was cancelled"}.get(state, f"is {state}")
    line = f"{'Replica' if job.get('service') and not job.get('array') else 'Job'} {job['id']} ({job['name']}) {verb}"
    if job.get("array") and not job["service"] and job["nodes"] == 1:
        return f"{line}: {tasks_text(job['array'])}."
    reason = job["reason"]
    return f"{line}." if reason is None or reason["message"] == f"It {verb}." else f"{line}. {reason['message']}"
