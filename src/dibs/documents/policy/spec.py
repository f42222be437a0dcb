"""The policy as an administrator writes it."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from dibs.core.policy.control import Control
from dibs.core.policy.model import Group, Logs, Policy, Pool, Reserve, Rule, Scheduling
from dibs.core.text.units import KIB
from dibs.documents.fields import CpuOrZero, Document, DurationOrZero, MemoryOrZero, OrderName, Size, Truth
from dibs.documents.policy.amounts import BudgetSection, Defaults, Guarantee, Maxima, Quota
from dibs.documents.policy.catalogue import AppName, AppVersions, ForSome, ProfileSection
from dibs.documents.policy.checks import problems_of
from dibs.documents.policy.fields import (
    Adjustment,
    Interval,
    Key,
    Keys,
    Members,
    NodeLabels,
    NodeShare,
    Percent,
    PreemptModes,
    Priorities,
    SlotsPerCpu,
    Users,
    Weight,
    WholeNumber,
)
from dibs.documents.policy.growth import GrowthKeys
from dibs.documents.policy.housekeeping import ChoreSection
from dibs.documents.policy.kubernetes import KubernetesSection
from dibs.documents.policy.nomad import NomadSection
from dibs.documents.policy.oidc import OidcSection
from dibs.documents.policy.retention import RetentionSection
from dibs.documents.policy.webhooks import WebhooksSection
from dibs.documents.yaml.reading import YamlFile

SMALLEST_LOG = 64 * KIB


def _room_for_a_log(size: int) -> int:
    if size < SMALLEST_LOG:
        raise ValueError("It must be 64Ki or more. A number without a unit means bytes.")
    return size


def _room_for_a_slot(size: int) -> int:
    if size < KIB:
        raise ValueError("It must be 1Ki or more. A number without a unit means bytes.")
    return size


class SchedulingSection(Document):
    order: OrderName | None = None
    quantum: Interval | None = None
    max_wait: Interval | None = None
    half_life: Interval | None = None
    grace: DurationOrZero | None = None
    retry_delay: DurationOrZero | None = None


class ReserveSection(Document):
    cpu: CpuOrZero | None = None
    memory: MemoryOrZero | None = None


class LogsSection(Document):
    max_size: Annotated[Size, AfterValidator(_room_for_a_log)] | None = None


class ControlSection(Document):
    cost: WholeNumber | None = None
    slots_per_cpu: SlotsPerCpu | None = None
    memory_per_slot: Annotated[Size, AfterValidator(_room_for_a_slot)] | None = None
    reserved_memory: MemoryOrZero | None = None
    adjustment: Adjustment | None = None


class GroupSection(Document):
    members: Members = ()
    admins: Users = ()
    share: Weight | None = None
    guarantee: Guarantee = Guarantee()
    quota: Quota = Quota()
    budget: BudgetSection = BudgetSection()
    ceiling: Maxima = Maxima()
    pools: Keys = ()
    fallback: Truth = True

    def group(self) -> Group:
        amounts = self.guarantee.sizes(), self.quota.sizes(), self.budget.budgets(), self.ceiling.sizes()
        return Group(self.members, self.admins, self.share, *amounts, self.pools, self.fallback)


class RuleSection(ForSome):
    app: Key | None = None
    from_version: Key = ""
    default: Defaults = Defaults()
    max: Maxima = Maxima()
    may_override: Truth | None = None
    quota: Quota = Quota()
    budget: BudgetSection = BudgetSection()
    priorities: Priorities | None = None
    preempt: PreemptModes | None = None
    pools: Keys | None = None
    pool: Key | None = None
    labels: NodeLabels | None = None

    def rule(self, number: int) -> Rule:
        sizes: dict[str, Any] = {"default": self.default.sizes(), "max": self.max.sizes(), "quota": self.quota.sizes()}
        sizes["budget"] = self.budget.budgets()
        return Rule(number, **self.given() | sizes)


class PoolSection(GrowthKeys):
    nodes: Keys = ()
    labels: NodeLabels = ()
    max_node_share: NodeShare | None = None
    admins: Users = ()
    ceiling: NodeShare | None = None
    min_nodes: WholeNumber | None = None
    percent: Percent | None = None
    max_jobs: WholeNumber | None = None
    max_slots: WholeNumber | None = None

    def pool(self) -> Pool:
        own = {key: value for key, value in self.given().items() if key not in GrowthKeys.model_fields}
        return Pool(**own, growth=self.growth())


class PolicyDocument(Document):
    admins: Users = ()
    groups: dict[Key, GroupSection] = Field(default_factory=dict)
    apps: dict[AppName, AppVersions] = Field(default_factory=dict)
    rules: list[RuleSection] = Field(default_factory=list)
    pools: dict[Key, PoolSection] = Field(default_factory=dict)
    profiles: dict[Key, ProfileSection] = Field(default_factory=dict)
    scheduling: SchedulingSection = SchedulingSection()
    control: ControlSection = ControlSection()
    reserve: ReserveSection = ReserveSection()
    logs: LogsSection = LogsSection()
    kubernetes: KubernetesSection = KubernetesSection()
    nomad: NomadSection = NomadSection()
    housekeeping: dict[Key, ChoreSection] = Field(default_factory=dict)
    oidc: OidcSection = OidcSection()
    webhooks: WebhooksSection = WebhooksSection()
    retention: RetentionSection = RetentionSection()

    def policy(self) -> Policy:
        return Policy(
            Scheduling(**self.scheduling.given()),
            Reserve(**self.reserve.given()),
            Logs(**self.logs.given()),
            self.admins,
            {name: section.group() for name, section in self.groups.items()},
            {name: tuple(each.app(name) for each in versions) for name, versions in self.apps.items()},
            tuple(section.rule(number) for number, section in enumerate(self.rules, 1)),
            {name: section.pool() for name, section in self.pools.items()},
            {name: section.profile(name) for name, section in self.profiles.items()},
            self.kubernetes.settings(),
            self.nomad.settings(),
            Control(**self.control.given()),
            {name: section.chore() for name, section in self.housekeeping.items()},
            self.oidc.settings(),
            self.webhooks.settings(),
            self.retention.settings(),
        )


def read_policy(text: str, file_name: str) -> Policy:
    file = YamlFile(text, file_name)
    policy = file.read_as(PolicyDocument).policy()
    file.check(problems_of(policy))
    return policy
