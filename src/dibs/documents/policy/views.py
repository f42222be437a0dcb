"""The parts of a policy that forms can change, as the API gives them."""

from typing_extensions import TypedDict

from dibs.core.admission.terms import figure_in_json
from dibs.core.policy.model import Group, Pool, Rule, Sizes

SizesView = dict[str, float | None]  # Only the figures that are given; null for `none`.

_BEYOND_FORMS = ("priorities", "preempt", "pools", "pool", "labels")


class RuleView(TypedDict):
    """`audience` is its `for`. `other_keys` names what else it sets, such as `quota`."""

    number: int
    audience: list[str]
    app: str | None
    from_version: str | None
    default: SizesView
    max: SizesView
    may_override: bool | None
    other_keys: list[str]


class RulesView(TypedDict):
    version: int
    total: int
    rules: list[RuleView]


class GroupView(TypedDict):
    name: str
    members: list[str]
    admins: list[str]
    ceiling: SizesView


class PoolView(TypedDict):
    name: str
    admins: list[str]
    max_node_share: float
    ceiling: float | None


class PartsView(TypedDict):
    """`apps` are the names that a rule can have."""

    version: int
    whole_site: bool
    groups: list[GroupView]
    pools: list[PoolView]
    apps: list[str]


def _sizes_view(sizes: Sizes) -> SizesView:
    return {name: figure_in_json(name, value) for name, value in sizes.items()}


def rule_view(rule: Rule) -> RuleView:
    amounts = [name for name in ("quota", "budget") if getattr(rule, name)]
    return {
        "number": rule.number,
        "audience": list(rule.audience),
        "app": rule.app,
        "from_version": rule.from_version or None,
        "default": _sizes_view(rule.default),
        "max": _sizes_view(rule.max),
        "may_override": rule.may_override,
        "other_keys": amounts + [name for name in _BEYOND_FORMS if getattr(rule, name) is not None],
    }


def group_view(name: str, group: Group) -> GroupView:
    members, admins = list(group.members), list(group.admins)
    return {"name": name, "members": members, "admins": admins, "ceiling": _sizes_view(group.ceiling)}


def pool_view(name: str, pool: Pool) -> PoolView:
    ceiling = None if pool.ceiling is None else float(pool.ceiling)
    return {"name": name, "admins": list(pool.admins), "max_node_share": float(pool.max_node_share), "ceiling": ceiling}
