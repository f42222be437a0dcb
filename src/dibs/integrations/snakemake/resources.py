"""What a Snakemake job asks Dibs for."""

from collections.abc import Collection, Mapping
from typing import Any

from dibs.client import DibsError
from dibs.core.reasons import suggestion_among
from dibs.core.text.units import MIB

# Each of these resources is passed on as the flag of that name.
FLAGS = ("dibs_pool", "dibs_priority", "dibs_preempt", "dibs_profile", "dibs_node_type")
_BYTES_IN = {"mem_mb": 10**6, "mem_mib": MIB}
_MEMORY = {"mem", *_BYTES_IN}


def options_for(job: Any, defaults: Mapping[str, object]) -> dict[str, Any]:
    """`job` is Snakemake's, of one rule or of a group, and `defaults` are its default resources."""
    resources, members = dict(job.resources.items()), list(job.jobs) if job.is_group() else [job]
    for name in resources.keys() - FLAGS:
        if name.startswith("dibs_"):
            raise DibsError("invalid", f"There is no resource {name}. {suggestion_among(name, FLAGS, 'resources')}")
    options = {name.removeprefix("dibs_"): resources[name] for name in FLAGS if name in resources}

    # Snakemake's defaults would replace a profile's figures; only a rule's own should.
    has_profile = "profile" in options
    if job.threads > (1 if has_profile else 0):
        options["cpu"] = job.threads
    if not has_profile or any(_MEMORY & _set_by_rule(each, defaults) for each in members):
        size = _memory(job, members, defaults)
        options["memory"] = f"{size}B" if size else None  # A small bare number would be taken to lack its unit.
    options["gpu"] = resources.get("gpu")
    if options["gpu"] != 0:
        options["gpu_model"] = resources.get("gpu_model")
    if minutes := resources.get("runtime"):
        options["time_limit"] = f"{minutes}m"
    return options


def _set_by_rule(job: Any, defaults: Mapping[str, object]) -> set[str]:
    return {name for name, value in job.rule.resources.items() if value != defaults.get(name)}


def _memory(job: Any, members: Collection[Any], defaults: Mapping[str, object]) -> int:
    """Snakemake adds up a group in each unit by itself, so with mixed units only the sum of all is safe."""
    units = [_memory_unit(each, defaults) for each in members]
    return _bytes(job, units[0]) if len(set(units)) == 1 else sum(map(_bytes, members, units))


def _memory_unit(job: Any, defaults: Mapping[str, object]) -> str:
    """A job may have both, one of them left over from the defaults. Snakemake turns `mem` into `mem_mb`."""
    return "mem_mib" if "mem_mib" in (_MEMORY & _set_by_rule(job, defaults) or defaults) else "mem_mb"


def _bytes(job: Any, unit: str) -> int:
    amount = job.resources.get(unit, 0)
    if not str(amount).isdecimal():
        raise DibsError("invalid", f'{unit} is {amount!r}, which is not a whole number. For units, write mem="4GB".')
    return int(amount) * _BYTES_IN[unit]
