"""The site's own regular work."""

from dataclasses import dataclass

from dibs.core.text.units import MIB


@dataclass(frozen=True, slots=True)
class Chore:
    every: float
    command: tuple[str, ...]
    user: str | None = None
    cpu: int = 100
    memory: int = 512 * MIB
    slots: int = 0
    time_limit: float | None = None
