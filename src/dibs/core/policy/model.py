"""The site's settings, with the values that apply where a policy is silent."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from dibs.core.jobs.model import Preempt, Priority
from dibs.core.policy.control import Control
from dibs.core.policy.growth import Growth, Source
from dibs.core.policy.housekeeping import Chore
from dibs.core.policy.kubernetes import Kubernetes
from dibs.core.policy.nomad import Nomad
from dibs.core.policy.oidc import Oidc
from dibs.core.policy.people import EVERYONE, UNIX, Audience, Person
from dibs.core.policy.webhooks import Webhooks
from dibs.core.resources import CONTROL_PLANE, DEFAULT_POOL, Labels
from dibs.core.text.units import DAY, GIB, HOUR, MIB

# By "cpu", "memory", "gpu", "cpu_limit", "memory_limit", "time_limit" or "jobs", in the core's units. A key that is
# absent says nothing; math.inf says that there is no limit.
Sizes = Mapping[str, float]


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Budget(NamedTuple):
    hours: float
    per: Period = Period.MONTH


Budgets = Mapping[str, Budget]  # By "cpu" or "gpu".


@dataclass(frozen=True, slots=True)
class Group:
    members: tuple[str, ...] = ()  # Users, and "unix:NAME" or "oidc:NAME" for everyone in an outside group.
    admins: tuple[str, ...] = ()
    share: float | None = None
    guarantee: Sizes = field(default_factory=dict)
    quota: Sizes = field(default_factory=dict)  # For all its members together.
    budget: Budgets = field(default_factory=dict)
    ceiling: Sizes = field(default_factory=dict)  # The most that its administrators may grant.
    pools: tuple[str, ...] = ()  # In order of preference.
    fallback: bool = True


class Listen(StrEnum):
    """Where an interactive service waits for the proxy."""

    SOCKET = "socket"
    PORT = "port"


@dataclass(frozen=True, slots=True)
class App:
    name: str
    version: str = ""
    description: str = ""
    command: tuple[str, ...] = ()
    image: str | None = None
    resources: Sizes = field(default_factory=dict)
    gpu_model: str | None = None
    audience: Audience = (EVERYONE,)
    listen: Listen | None = None  # These two are for when it runs as a service.
    idle_timeout: float | None = None
    pools: tuple[str, ...] = ()  # In order of preference.
    fallback: bool = True

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


@dataclass(frozen=True, slots=True)
class Rule:
    number: int = field(compare=False)  # Its place in the file, from 1.
    audience: Audience = (EVERYONE,)
    app: str | None = None
    from_version: str = ""
    default: Sizes = field(default_factory=dict)
    max: Sizes = field(default_factory=dict)
    may_override: bool | None = None
    quota: Sizes = field(default_factory=dict)  # For each person by themselves.
    budget: Budgets = field(default_factory=dict)
    priorities: tuple[Priority, ...] | None = None
    preempt: tuple[Preempt, ...] | None = None
    pools: tuple[str, ...] | None = None
    pool: str | None = None
    labels: Labels | None = None

    @property
    def label(self) -> str:
        app = f", app {self.app}" if self.app else ""
        version = f" from {self.from_version}" if self.from_version else ""
        return f"rule {self.number} (for {' '.join(self.audience)}{app}{version})"


@dataclass(frozen=True, slots=True)
class Pool:
    nodes: tuple[str, ...] = ()
    labels: Labels = ()
    max_node_share: Fraction = Fraction(1)
    admins: tuple[str, ...] = ()
    ceiling: Fraction | None = None  # The highest max_node_share that its administrators may set.
    min_nodes: int = 0
    percent: Fraction = Fraction(0)
    max_jobs: int | None = None
    max_slots: int | None = None
    growth: Growth = field(default_factory=Growth)


class PullPolicy(StrEnum):
    ALWAYS = "Always"
    IF_NOT_PRESENT = "IfNotPresent"
    NEVER = "Never"


class ImageChoice(NamedTuple):
    key: str
    image: str
    display_name: str = ""
    default: bool = False
    audience: Audience = (EVERYONE,)


@dataclass(frozen=True, slots=True)
class FreeImage:
    """Lets people name an image of their own, if the whole of its name matches the pattern."""

    matches: Callable[[str], bool] = field(compare=False, repr=False)
    pattern: str = ".+"
    message: str = ""
    audience: Audience = (EVERYONE,)


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    display_name: str = ""
    description: str = ""
    default: bool = False
    audience: Audience = (EVERYONE,)
    node_type: str | None = None
    share: int | None = None  # The n of 1/n.
    margin: Fraction | None = None
    dedicated: bool = False
    resources: Sizes = field(default_factory=dict)  # Laid over the share, if there is one.
    gpu_model: str | None = None
    pool: str | None = None
    labels: Labels = ()
    images: tuple[ImageChoice, ...] = ()
    free_image: FreeImage | None = None
    pull_policy: PullPolicy | None = None
    environment: Mapping[str, str] = field(default_factory=dict)


class QueueOrder(StrEnum):
    FAIR = "fair"
    FIFO = "fifo"


@dataclass(frozen=True, slots=True)
class Scheduling:
    order: QueueOrder = QueueOrder.FAIR
    quantum: float = HOUR
    max_wait: float = 48 * HOUR
    half_life: float = DAY
    grace: float = 10
    retry_delay: float = 2


@dataclass(frozen=True, slots=True)
class Reserve:
    """What a machine keeps for itself out of the capacity that was detected."""

    cpu: int = 0
    memory: int | None = None

    def memory_out_of(self, detected: int) -> int:
        return min(GIB, detected // 4) if self.memory is None else self.memory


@dataclass(frozen=True, slots=True)
class Logs:
    max_size: int = 64 * MIB


@dataclass(frozen=True, slots=True)
class Retention:
    """For how many seconds after their end they are kept. None is for good."""

    jobs: float | None = None
    logs: float | None = None

    @property
    def of_logs(self) -> float | None:
        """No log outlasts its job."""
        return min(filter(None, (self.jobs, self.logs)), default=None)


@dataclass(frozen=True)
class Policy:
    """Its indexes are built on first use, so that one person's limits cost the same however long it is."""

    scheduling: Scheduling = Scheduling()
    reserve: Reserve = Reserve()
    logs: Logs = Logs()
    admins: tuple[str, ...] = ()
    groups: Mapping[str, Group] = field(default_factory=dict)
    apps: Mapping[str, tuple[App, ...]] = field(default_factory=dict)  # Each app's versions, newest first.
    rules: tuple[Rule, ...] = ()
    pools: Mapping[str, Pool] = field(default_factory=dict)
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    kubernetes: Kubernetes = field(default_factory=Kubernetes)
    nomad: Nomad = field(default_factory=Nomad)
    control: Control = field(default_factory=Control)
    housekeeping: Mapping[str, Chore] = field(default_factory=dict)
    oidc: Oidc = field(default_factory=Oidc)
    webhooks: Webhooks = field(default_factory=Webhooks)
    retention: Retention = Retention()

    def person(self, user: str, outside_groups: Iterable[str] = ()) -> Person:
        groups = {group for entry in (user, *outside_groups) for group in self._groups_by_member.get(entry, ())}
        return Person(user, tuple(sorted(groups)))

    def groups_run_by(self, user: str) -> list[str]:
        return [name for name, group in self.groups.items() if user in group.admins]

    def pools_run_by(self, user: str) -> list[str]:
        return [name for name, pool in self.pools.items() if user in pool.admins]

    def rules_for(self, subject: str, app: str | None) -> Iterable[Rule]:
        return self._rules_by_subject.get((subject, app), ())

    @cached_property
    def all_pools(self) -> Mapping[str, Pool]:
        return {DEFAULT_POOL: Pool(), CONTROL_PLANE: Pool(), **self.pools}

    @cached_property
    def open_pools(self) -> tuple[str, ...]:
        """Where no rule says. The control plane would be a way round the limits of a hybrid node's other pools."""
        return tuple(name for name in self.all_pools if name != CONTROL_PLANE or name in self.pools)

    @cached_property
    def capped_pools(self) -> Mapping[str, Pool]:
        return {name: pool for name, pool in self.pools.items() if (pool.max_jobs, pool.max_slots) != (None, None)}

    @cached_property
    def sources(self) -> Mapping[str, Source]:
        """By node type."""
        growths = ((name, pool.growth) for name, pool in self.pools.items())
        return {kind.name: Source(name, growth, kind) for name, growth in growths for kind in growth.node_types}

    @cached_property
    def has_filled_pools(self) -> bool:
        """Whether one node's pools can depend on which other nodes there are."""
        return any(pool.min_nodes or pool.percent for pool in self.pools.values())

    @cached_property
    def administrators(self) -> frozenset[str]:
        """Of the site, a group or a pool."""
        of_groups = (name for group in self.groups.values() for name in group.admins)
        return frozenset((*self.admins, *of_groups, *(name for pool in self.pools.values() for name in pool.admins)))

    @cached_property
    def default_profiles(self) -> tuple[Profile, ...]:
        return tuple(profile for profile in self.profiles.values() if profile.default)

    @cached_property
    def uses_unix_groups(self) -> bool:
        return any(member.startswith(UNIX) for member in self._groups_by_member)

    @cached_property
    def _groups_by_member(self) -> Mapping[str, list[str]]:
        index = defaultdict(list)
        for name, group in self.groups.items():
            for member in group.members:
                index[member].append(name)
        return dict(index)

    @cached_property
    def _rules_by_subject(self) -> Mapping[tuple[str, str | None], list[Rule]]:
        index = defaultdict(list)
        for rule in self.rules:
            for subject in rule.audience:
                index[subject, rule.app].append(rule)
        return dict(index)

    @cached_property
    def memo(self) -> dict[object, object]:
        """For what has been worked out from this policy, which never changes."""
        return {}
