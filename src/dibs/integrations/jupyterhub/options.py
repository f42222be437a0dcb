"""What a user may choose for their server, and the form that offers it. Dibs judges the values."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dibs.client import DibsError
from dibs.client.calls import Json
from dibs.core.reasons import suggestion_among
from dibs.core.text.units import format_bytes, format_count, format_duration

OPTIONS = ("profile", "image", "cpu", "memory", "gpu", "gpu_model", "time_limit", "pool")
_LABELS = {"cpu": "CPUs", "memory": "Memory", "gpu": "GPUs", "time_limit": "Time limit"}

_templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


def checked(options: Mapping[str, Any]) -> Mapping[str, Any]:
    for name in options.keys() - OPTIONS:
        raise DibsError("invalid", f"A server has no option {name!r}. {suggestion_among(name, OPTIONS, 'options')}")
    return options


def options_in(form: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """A field called PROFILE/OPTION counts only if that profile is chosen. Of two with one name, the last wins."""
    filled = {name: value.strip() for name, values in form.items() for value in values if value.strip()}
    options = {}
    for field, value in filled.items():
        profile, is_of_one, name = field.rpartition("/")
        if field != "_xsrf" and (not is_of_one or profile == filled.get("profile", "")):
            options[name] = value
    return options


def form_for(profiles: Sequence[Json], limits: Json, last: Mapping[str, Any], ended: str | None) -> str:
    """`last` is what was chosen last time, and `ended` why that server ended."""
    usable = [profile for profile in profiles if not profile["notices"]]
    usual = next((profile["name"] for profile in usable if profile["default"]), "")
    chosen = last.get("profile", "") if last else usual
    # Where no size may be named, naming nothing gives the default profile.
    has_own_size = limits["may_override"] or not usual
    if chosen not in [profile["name"] for profile in usable] + [""] * has_own_size:
        chosen = usual
    return _templates.get_template("form.html").render(
        profiles=usable,
        chosen=chosen,
        last=last,
        ended=ended,
        has_own_size=has_own_size,
        default=limits["default"],
        fields=_fields(limits, {} if last.get("profile") else last) if limits["may_override"] else [],
        in_words=_in_words,
    )


def _fields(limits: Json, last: Mapping[str, Any]) -> list[Json]:
    fields = []
    for name, label in _LABELS.items():
        bounds = [limits[table][name] for table in ("max", "largest") if limits[table][name] is not None]
        if (most := min(bounds, default=None)) != 0:
            value = last.get(name, _as_typed(name, limits["default"][name]))
            fields.append({"name": name, "label": label, "value": value, "most": _as_typed(name, most)})
    return fields


def _as_typed(name: str, figure: float | None) -> str:
    if figure is None:
        return ""
    if name == "memory":
        return format_bytes(int(figure))
    return format_duration(figure) if name == "time_limit" else f"{figure}"


def _in_words(size: Json, time_limit: float | None, gpu_model: str | None = None) -> str:
    parts = [format_count(size["cpu"], "CPU"), f"{format_bytes(size['memory'])} of memory"]
    if size["gpu"]:
        parts.append(format_count(size["gpu"], f"{gpu_model} GPU" if gpu_model else "GPU"))
    if time_limit:
        parts.append(f"for up to {format_duration(time_limit)}")
    return ", ".join(parts)
