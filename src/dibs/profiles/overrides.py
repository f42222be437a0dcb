"""Turns KubeSpawner's settings into the keys of a profile."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from dibs.backends.kubernetes.objects import GPU_RESOURCES, TYPE_LABELS, parse_quantity
from dibs.core.text import units
from dibs.core.text.units import MIB, MOST_BYTES, WHOLE, format_bytes
from dibs.documents.policy.fields import parse_pull_policy
from dibs.profiles.profile_list import Notices, Value
from dibs.profiles.views import Definition
from dibs.profiles.writing import without_empties, written_sizes

IMAGE_KEYS = {"image", "image_pull_policy"}
_SIZE_KEYS = {"cpu_guarantee", "cpu_limit", "mem_guarantee", "mem_limit"}
_MAP_KEYS = {"node_selector", "environment", "extra_resource_limits", "extra_resource_guarantees"}
_OLDER_NAMES = {"image_spec": "image", "singleuser_image_spec": "image"}
_IN_HELM_VALUES = {
    "cpu": {"guarantee": "cpu_guarantee", "limit": "cpu_limit"},
    "memory": {"guarantee": "mem_guarantee", "limit": "mem_limit"},
    "extraResource": {"guarantees": "extra_resource_guarantees", "limits": "extra_resource_limits"},
    "image": {"pullPolicy": "image_pull_policy"},
}

Settings = dict[str, Value]  # By KubeSpawner's names.


def settings_in(overrides: Value, notices: Notices) -> Settings:
    settings = {_OLDER_NAMES.get(key, key): value for key, value in overrides.fields().items()}
    for key in settings:
        if key not in IMAGE_KEYS | _SIZE_KEYS | _MAP_KEYS:
            notices.add(f"{key} is not carried over.")
    return {key: value for key, value in settings.items() if key in IMAGE_KEYS | _SIZE_KEYS | _MAP_KEYS}


def base_settings(profiles: Value, singleuser: Value, notices: Notices) -> Settings:
    """What Helm values give to every profile."""
    settings = {
        name: singleuser.at(part).at(key) for part, keys in _IN_HELM_VALUES.items() for key, name in keys.items()
    }
    settings |= {"node_selector": singleuser.at("nodeSelector"), "environment": singleuser.at("extraEnv")}
    name, tag = singleuser.at("image").at("name"), singleuser.at("image").at("tag")
    if name.text:
        settings["image"] = name._replace(content=f"{name.text}:{tag.text}".removesuffix(":"))
    parts = [singleuser.at(part) for part in _IN_HELM_VALUES]
    carried = {value.path for value in (*settings.values(), *parts, name, tag, profiles)}
    written = (value.path for part in (singleuser, *parts) for value in part.items().values() if value.content)
    if others := [".".join(map(str, path[len(singleuser.path) :])) for path in written if path not in carried]:
        notices.add(f"Of the settings beside the list, these are not carried over: {', '.join(others)}.")
    return _present(settings)


def definition_of(layers: Iterable[Settings], notices: Notices) -> Definition:
    """Later layers win. Maps are merged, and null removes a key or clears a setting."""
    plain: Settings = {}
    maps: dict[str, Settings] = {key: {} for key in _MAP_KEYS}
    for layer in layers:
        for key, value in layer.items():
            if key not in _MAP_KEYS:
                plain[key] = value
            else:
                maps[key] = {} if value.content is None else _present(maps[key] | value.items())
    plain = _present(plain)
    sizes = {
        **_reserved_and_limit("cpu", plain.get("cpu_guarantee"), plain.get("cpu_limit"), _parse_cpu, notices),
        **_reserved_and_limit("memory", plain.get("mem_guarantee"), plain.get("mem_limit"), _parse_memory, notices),
        "gpu": _gpus(maps["extra_resource_guarantees"] | maps["extra_resource_limits"], notices),
    }
    labels = {key: value.text for key, value in maps["node_selector"].items()}
    type_label = next(filter(labels.get, TYPE_LABELS), "")
    definition: dict[str, Any] = {
        "node_type": labels.pop(type_label, None),
        "resources": written_sizes(sizes),
        "labels": labels,
        "image": plain["image"].text if "image" in plain else None,
        "pull_policy": pull_policy_in(plain),
        "environment": dict(_variables(maps["environment"], notices)),
    }
    return without_empties(definition)


def pull_policy_in(settings: Settings) -> str | None:
    value = settings.get("image_pull_policy")
    return str(value.read(parse_pull_policy)) if value and value.text else None


def _present(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value.content is not None}


def _reserved_and_limit(
    name: str, guarantee: Value | None, limit: Value | None, parse: Callable[[str, Notices], int], notices: Notices
) -> dict[str, int]:
    reserved, most = (value.read(lambda text: parse(text, notices)) if value else 0 for value in (guarantee, limit))
    if not reserved and not most:
        notices.add(f"It sets no {name}, so each person gets their default.")
    elif not most:
        notices.add(f"Its {name} has no limit. In Dibs it is held to its guarantee, unless you add {name}_limit.")
    elif not reserved:
        notices.add(f"Its {name} has no guarantee, so the whole limit is reserved.")
    elif reserved > most:
        notices.add(f"Its {name} guarantee is above its limit, and is cut to it.")
    return {name: min(reserved or most, most or reserved), f"{name}_limit": most}


def _parse_cpu(text: str, notices: Notices) -> int:
    try:
        millicores = parse_quantity(text) * WHOLE
    except ValueError:
        raise units.unreadable(text, "a number of CPUs", "2, 1.5 or 500m") from None
    if millicores.denominator != 1:
        notices.add("Its cpu is rounded down to a whole number of thousandths, and to no less than one.")
    return units.parse_cpu(f"{max(1, int(millicores))}m") if millicores else 0


def _parse_memory(text: str, notices: Notices) -> int:
    """JupyterHub's K, M, G and T are powers of 1024, as ours are. Helm writes large numbers like 2.8e+10."""
    plain = text.strip()
    if re.fullmatch(r"[0-9]{1,30}m", plain) and Fraction(plain[:-1]) * MIB > MOST_BYTES:
        size = int(parse_quantity(plain))
        notices.add(f"{plain} is read as Kubernetes prints it, in thousandths of a byte: {format_bytes(size)}.")
        plain = str(size)
    elif re.fullmatch(r"[0-9.]+[eE][-+]?[0-9]+", plain):
        plain = str(int(parse_quantity(plain)))
    return units.parse_memory_or_zero(plain)


def _gpus(resources: Mapping[str, Value], notices: Notices) -> int:
    for name in resources:
        if name not in GPU_RESOURCES:
            notices.add(f"The resource {name} is not carried over.")
    return sum(value.read(units.parse_gpu) for name, value in resources.items() if name in GPU_RESOURCES)


def _variables(environment: Mapping[str, Value], notices: Notices) -> Iterator[tuple[str, str]]:
    """KubeSpawner fills in `{username}` and the like, and reads a doubled brace as one."""
    for name, value in environment.items():
        if isinstance(value.content, str) and not re.search(r"[{}]", re.sub(r"\{\{|\}\}", "", value.content)):
            yield name, value.read(str.format)
        else:
            notices.add(f"The variable {name} is not carried over: the hub works out its value.")
