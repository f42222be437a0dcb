"""How work is run on Kubernetes."""

from dataclasses import dataclass

from dibs.core.units import MINUTE


@dataclass(frozen=True, slots=True)
class Kubernetes:
    start_within: float = 5 * MINUTE
