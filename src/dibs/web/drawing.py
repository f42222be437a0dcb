"""Templates, and the files that they link to."""

import hashlib
import mimetypes
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dibs.web.addresses import url
from dibs.web.pacing import Pacer
from dibs.web.wording import FILTERS

_HERE = Path(__file__).parent


class StaticFile(NamedTuple):
    content: bytes
    media_type: str | None


@cache
def static_files() -> dict[str, StaticFile]:
    paths = sorted((_HERE / "static").iterdir())
    return {path.name: StaticFile(path.read_bytes(), mimetypes.guess_type(path)[0]) for path in paths}


@cache
def static_version() -> str:
    """Part of each file's address, so that a browser can keep it for good."""
    return hashlib.sha256(b"".join(file.content for file in static_files().values())).hexdigest()[:12]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= FILTERS
    environment.globals |= {"url": url, "static": lambda name: f"/static/{static_version()}/{name}"}
    for name in ("icons", "ui", "forms"):
        environment.globals[name] = environment.get_template(f"parts/{name}.html").module
    return environment


async def compile_templates(pacer: Pacer) -> None:
    """In spare moments, so that a page's first visit is as quick as any other."""
    for name in _environment().list_templates():
        async with pacer.turn():
            _environment().get_template(name)


def draw(template: str, context: dict[str, Any]) -> bytes:
    """A command may hold bytes that are not UTF-8."""
    return _environment().get_template(template).render(context).encode(errors="replace")
