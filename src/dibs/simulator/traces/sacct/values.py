"""How sacct writes a value. Each reader gives None for a cell that holds none, or that was cut off too soon."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from dibs.core.text.hostlists import parse_hostlist
from dibs.core.text.units import DAY, HOUR, KIB, MIB, MINUTE

CUT = "+"  # Ends a value that is wider than its column.

_PREFIXES = "kmgtp"
_PER_CPU_FLAGS = (2**63, 2**31)  # Some versions print a figure for each CPU with its flag still in it.
_AMOUNT = r"([0-9]{1,20}(?:\.[0-9]{1,9})?)\s?([kmgtp]?)"
_MOMENT = re.compile(r"([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})[T -]([0-9]{1,2})(:[0-9]{2}.*)", re.IGNORECASE)
_DURATION = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,6}(?::[0-9]{1,2}){0,2})(?:\.[0-9]+)?(:?\+)?")


def moment(text: str) -> float | None:
    """A Unix time. One that names no zone is taken for UTC."""
    if re.fullmatch(r"[0-9]{9,10}", text):
        return float(text)
    if (match := _MOMENT.fullmatch(text)) is None:
        return None
    try:
        found = datetime.fromisoformat("{}-{:0>2}-{:0>2}T{:0>2}{}".format(*match.groups()))
    except ValueError:
        return None
    return found.replace(tzinfo=found.tzinfo or UTC).timestamp()


def duration(text: str) -> float | None:
    """[DD-]HH:MM:SS or MM:SS. After days come hours, so one that is cut off there loses only its small parts."""
    if (match := _DURATION.fullmatch(text)) is None:
        return None
    days, parts = match[1], [int(part) for part in match[2].split(":")]
    if days is not None:
        return int(days) * DAY + sum(part * unit for part, unit in zip(parts, (HOUR, MINUTE, 1), strict=False))
    if match[3] or len(parts) == 1:
        return None
    return sum(part * unit for part, unit in zip(reversed(parts), (1, MINUTE, HOUR), strict=False))


def whole(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None


def count(text: str) -> int | None:
    """sacct gives counts the prefixes of sizes: 1.50K nodes are 1,536."""
    match = re.fullmatch(_AMOUNT, text.lower())
    return round(float(match[1]) * _times(match[2])) if match else None


def memory(text: str, cpus: int, nodes: int) -> int | None:
    """Bytes for the whole job. In older versions, ReqMem ends in c or n: for each CPU, or for each node."""
    if (match := re.fullmatch(_AMOUNT + r"b?([cn]?)", text.lower())) is None:
        return None
    figure, times = match[1], {"c": cpus, "n": nodes, "": 1}[match[3]]
    unit = _times(match[2] or "m")
    size = int(figure) * unit if figure.isdecimal() else int(float(figure) * unit)
    for flag in _PER_CPU_FLAGS:
        if size >= flag * MIB:
            return (size - flag * MIB) * cpus or None
    return size * times or None


def _times(prefix: str) -> int:
    return int(KIB ** (_PREFIXES.index(prefix) + 1)) if prefix else 1


@lru_cache(maxsize=4096)
def tres(text: str) -> dict[str, str]:
    """Such as billing=8,cpu=8,gres/gpu=1,mem=160G,node=1."""
    pairs = (item.strip().partition("=") for item in text.lower().split(","))
    return {name: value for name, _, value in pairs if value and not value.endswith(CUT)}


@lru_cache(maxsize=256)
def hosts(text: str) -> tuple[str, ...]:
    try:
        return parse_hostlist(text)
    except ValueError:
        return ()


def gpus_in_tres(resources: dict[str, str]) -> int:
    """Where there is a total, the counts of each model only say it again."""
    by_model = (count(value) or 0 for name, value in resources.items() if name.startswith("gres/gpu:"))
    return count(resources.get("gres/gpu", "")) or sum(by_model)


def gpus_in_gres(text: str) -> int:
    """Such as gpu, gpu:2 or gpu:v100:2, from the columns that Slurm had before 20.11."""
    found = (re.fullmatch(r"(?:.*[:/])?gpu(?::.*?)??(?::([0-9]{1,4}))?", item) for item in text.lower().split(","))
    return sum(int(match[1] or 1) for match in found if match and not match[0].endswith(CUT))
