"""How work is run on Kubernetes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dibs.core.text.units import MINUTE

NOBODY = 65534


class Account(NamedTuple):
    uid: int
    gid: int
    groups: tuple[int, ...] = ()


class Volume(NamedTuple):
    """It has exactly one source."""

    path: str
    read_only: bool = False
    sub_path: str | None = None
    claim: str | None = None
    nfs: str | None = None  # server:/export
    host_path: str | None = None
    config_map: str | None = None
    secret: str | None = None
    empty: str | None = None  # "disk" or "memory".

    @property
    def is_shared(self) -> bool:
        """Whether it may hold the directory that a job was submitted from."""
        return bool(self.claim or self.nfs or self.host_path)


class Toleration(NamedTuple):
    key: str
    value: str | None = None  # None, here and in the effect, matches any.
    effect: str | None = None

    def covers(self, key: str, value: str, effect: str) -> bool:
        return self.key == key and self.value in (None, value) and self.effect in (None, effect)


@dataclass(frozen=True, slots=True)
class Kubernetes:
    image: str | None = None
    pull_policy: str | None = None  # Outranks a profile's.
    pull_secrets: tuple[str, ...] = ()
    volumes: Mapping[str, Volume] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    service_account: str | None = None
    mount_token: bool = False
    runtime_class: str | None = None
    priority_class: str | None = None
    users: Mapping[str, Account] = field(default_factory=dict)
    default_user: Account = field(default=Account(NOBODY, NOBODY))
    placeholder_image: str = "localhost/dibs-placeholder"
    schedule_within: float = 30
    start_within: float = 5 * MINUTE
