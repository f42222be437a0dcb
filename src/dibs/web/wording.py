"""The API's figures and sentences, as a page shows them, and the filters that every template has."""

import re
import shlex
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape

from dibs.core.admission.terms import figure_from_json
from dibs.core.text.units import (
    WHOLE,
    format_bytes,
    format_count,
    format_cpu,
    format_duration,
    format_gpu,
    format_roughly,
    parse_bytes,
)
from dibs.documents.projects.text import spelt
from dibs.web.hints import reworded

NOTHING = "\N{EN DASH}"
_CODE = re.compile(r"`([^`\n]+)`|(?<![\w-])(--[a-z][a-z-]*)")


def cpu(cores: float | None) -> str:
    return NOTHING if cores is None else format_cpu(round(cores * WHOLE))


def gpu(devices: float | None) -> str:
    return NOTHING if devices is None else format_gpu(round(devices * WHOLE))


def size(amount: float | None) -> str:
    return NOTHING if amount is None else format_bytes(round(amount))


def duration(seconds: float | None) -> str:
    return NOTHING if seconds is None else format_duration(seconds)


def number(value: float | None, places: int = 2) -> str:
    if value is None:
        return NOTHING
    whole, _, fraction = f"{value:,.{places}f}".partition(".")
    return f"{whole}.{fraction}".rstrip("0").rstrip(".") if fraction else whole


def resources(amounts: dict[str, float]) -> str:
    parts = [cpu(amounts["cpu"]), size(amounts["memory"]), *([gpu(amounts["gpu"])] if amounts["gpu"] else [])]
    return " · ".join(parts)


def as_typed(value: Any, name: str) -> str:
    """A setting for a form's field: exact, or saving the form would change a figure that nobody touched."""
    if name.startswith("memory") and value and parse_bytes(short := format_bytes(int(value))) == value:
        return short
    return str(spelt(name, value and figure_from_json(name, value)) if value != 0 else 0)


def _time(at: float | None, manner: str) -> Markup:
    """In UTC, for a script to put in the reader's own time."""
    if at is None:
        return Markup(NOTHING)
    when = datetime.fromtimestamp(int(at), UTC)
    return Markup('<time datetime="{}" data-as="{}">{:%Y-%m-%d %H:%M} UTC</time>').format(
        when.isoformat(), manner, when
    )


def moment(at: float | None) -> Markup:
    return _time(at, "moment")


def relative(at: float | None) -> Markup:
    """Such as "5m ago" or "in 2h"."""
    return _time(at, "relative")


def elapsed(since: float | None) -> Markup:
    return _time(since, "elapsed")


def command(words: Sequence[str]) -> str:
    return shlex.join(words)


def prose(sentence: str) -> Markup:
    """For a sentence of the API's. Any command or flag that is left in it is set as code."""
    return Markup(_CODE.sub(lambda found: f"<code>{found[1] or found[2]}</code>", escape(reworded(sentence))))


FILTERS: dict[str, Callable[..., str]] = {
    **{each.__name__: each for each in (cpu, gpu, size, duration, number, resources)},
    **{each.__name__: each for each in (moment, relative, elapsed, command, prose)},
    "counted": format_count,
    "roughly": format_roughly,
}
