"""What is true of any engine's nodes."""

import re

from dibs.core.resources import Feature

LACKED = frozenset({Feature.FREEZE, Feature.GPU_SHARE, Feature.SOCKET})


def why_unfit(system: str, agent: str, version: str, oldest: tuple[int, int]) -> str | None:
    """An engine passes over the settings that it is too old to know, and Dibs' promises rest on some of them."""
    if system != "linux":
        return "It does not run Linux."
    if (numbers := re.match(r"v?(\d+)\.(\d+)", version)) and (int(numbers[1]), int(numbers[2])) < oldest:
        return f"Its {agent} is {version}, and Dibs needs {oldest[0]}.{oldest[1]} or later."
    return None
