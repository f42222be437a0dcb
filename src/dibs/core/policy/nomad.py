"""How work is run on Nomad."""

from dataclasses import dataclass

from dibs.core.units import MINUTE


@dataclass(frozen=True, slots=True)
class Nomad:
    start_within: float = 5 * MINUTE
