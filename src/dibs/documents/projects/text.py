"""A saved project, spelt so that `read_project` gives it back exactly."""

import shlex
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from dibs.core.projects import Project, ProjectStep
from dibs.core.text.units import as_number, exact_bytes, format_duration
from dibs.documents.fields import text_of

_DURATIONS = ("time_limit", "idle_timeout", "cooldown", "health_interval", "health_timeout", "health_start")


def project_document(project: Project) -> dict[str, Any]:
    about = {"description": project.description} if project.description else {}
    return {"name": project.name, **about, "steps": {step.name: _step_document(step) for step in project.steps}}


def _step_document(step: ProjectStep) -> dict[str, Any]:
    app, profile, image = step.choice
    after = step.after[0] if len(step.after) == 1 else list(step.after)
    words = {"args" if app else "command": _line(step.command)}
    given = {"app": app, **words, "after": after, "profile": profile, "image": image}
    service = {} if step.service is None else {"service": _all_spelt(step.service) or True}
    return {key: value for key, value in given.items() if value} | _all_spelt(step.overrides) | service


def _line(words: Sequence[str]) -> str | list[str]:
    """A list where a line would need quotes within quotes."""
    line = shlex.join(words)
    return line if line == " ".join(words) else list(words)


def _all_spelt(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: spelt(name, value) for name, value in settings.items()}


def spelt(name: str, value: Any) -> Any:
    """From the core's units, without the rounding that messages have."""
    match name:
        case _ if value is None:
            return "any" if name == "gpu_model" else "none"
        case "cpu" | "cpu_limit" | "gpu":
            return as_number(value)
        case "memory" | "memory_limit":
            return exact_bytes(value)
        case "command" | "health_command":
            return _line(value)
        case "sidecars":
            return {sidecar: _all_spelt(each) for sidecar, each in value.items()}
        case _ if name in _DURATIONS:
            return format_duration(value) if value == int(value) else f"{text_of(value)}s"
    return str(value) if isinstance(value, StrEnum) else text_of(value) if isinstance(value, float) else value
