"""What the rules come to for one person and app, with the rule that each figure came from.

Field by field, later winning: rules that name no app, the app's own resources, rules that name the app. Within each,
everyone < group < user. Between a person's groups the most generous value wins.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, cast

from dibs.core.admission.terms import RESERVATION_OF
from dibs.core.jobs.model import Preempt, Priority
from dibs.core.policy.apps import version_order
from dibs.core.policy.model import App, Budget, Period, Policy, Rule
from dibs.core.policy.people import EVERYONE, GROUP, USER, Person
from dibs.core.resources import Labels
from dibs.core.text.units import MIB, WHOLE

T = TypeVar("T")

BUILT_IN = "the built-in default"
SINGLE_SETTINGS = ("may_override", "priorities", "preempt", "pools", "pool", "labels")
_DAYS_IN = {Period.DAY: 1, Period.WEEK: 7, Period.MONTH: 30}


class Figure(NamedTuple, Generic[T]):
    value: T
    source: str
    closeness: int = -1  # Of the rule to the person: see `Person.closeness_to`.
    needed: bool = False  # An app or a profile stands or falls by it, so it is never cut down.


Figures = dict[str, Figure[float]]
_Settings = dict[tuple[str, str], Figure[Any]]  # By section and key, as in ("max", "cpu") or ("pool", "").


@dataclass(frozen=True, slots=True)
class Limits:
    default: Figures
    max: Figures
    quota: Figures
    budget: dict[str, Figure[Budget]]
    may_override: Figure[bool]
    priorities: Figure[tuple[Priority, ...]]
    preempt: Figure[tuple[Preempt, ...]]
    pools: Figure[tuple[str, ...]]
    pool: Figure[str | None]
    labels: Figure[Labels]


def limits_of(policy: Policy, person: Person, app: App | None = None) -> Limits:
    key = person, app and app.label
    if key not in policy.memo:
        policy.memo[key] = _resolve(policy, person, app)
    return cast(Limits, policy.memo[key])


def _resolve(policy: Policy, person: Person, app: App | None) -> Limits:
    built_in = {
        ("default", "cpu"): WHOLE,
        ("default", "memory"): 512 * MIB,
        ("default", "gpu"): 0,
        ("may_override", ""): True,
        ("priorities", ""): tuple(Priority),
        ("preempt", ""): tuple(Preempt),
        ("pools", ""): policy.open_pools,
        ("pool", ""): None,
        ("labels", ""): (),
    }
    settings: _Settings = {key: Figure(value, BUILT_IN) for key, value in built_in.items()}
    layers = _layers(policy, person, None)
    if app is not None:
        source = f"app {app.label}"
        own = {("default", name): Figure(value, source, needed=True) for name, value in app.resources.items()}
        layers += [own, *_layers(policy, person, app)]
    default = _section(settings, "default")
    for layer in layers:
        default = overlaid(default, _section(layer, "default"))
        settings |= layer
    single = (settings[name, ""] for name in SINGLE_SETTINGS)
    return Limits(
        default, _section(settings, "max"), _section(settings, "quota"), _section(settings, "budget"), *single
    )


def _section(settings: _Settings, wanted: str) -> dict[str, Figure[Any]]:
    return {key: figure for (name, key), figure in settings.items() if name == wanted}


def overlaid(under: Figures, over: Figures) -> Figures:
    """A limit that is set below an earlier reservation brings that down with it."""
    figures = under | over
    for limit, reservation in RESERVATION_OF.items():
        if limit in over and reservation not in over and over[limit].value < figures[reservation].value:
            figures[reservation] = over[limit]
    return figures


def _layers(policy: Policy, person: Person, app: App | None) -> list[_Settings]:
    def said_to(subject: str, closeness: int) -> _Settings:
        rules = policy.rules_for(subject, app.name if app else None)
        version = version_order(app.version if app else "")
        current = (rule for rule in rules if version_order(rule.from_version) <= version)
        in_order = sorted(current, key=lambda rule: version_order(rule.from_version))
        return {key: Figure(value, rule.label, closeness) for rule in in_order for key, value in _said_by(rule)}

    of_groups = _most_generous(said_to(GROUP + group, 1) for group in person.groups)
    return [said_to(EVERYONE, 0), of_groups, said_to(USER + person.name, 2)]


def _said_by(rule: Rule) -> Iterator[tuple[tuple[str, str], object]]:
    for name in ("default", "max", "quota", "budget"):
        yield from (((name, key), value) for key, value in getattr(rule, name).items())
    for name in SINGLE_SETTINGS:
        if (value := getattr(rule, name)) is not None:
            yield (name, ""), value


def _most_generous(each_group: Iterable[_Settings]) -> _Settings:
    """Nothing makes one default pool or set of labels more generous: the first group by name keeps its own."""
    best: _Settings = {}
    for settings in each_group:
        for key, new in settings.items():
            old, name = best.setdefault(key, new), key[0]
            if name in ("priorities", "preempt", "pools"):
                if more := tuple(value for value in new.value if value not in old.value):
                    best[key] = old._replace(value=old.value + more, source=f"{old.source} and {new.source}")
            elif name not in ("pool", "labels") and generosity(new.value) > generosity(old.value):
                best[key] = new
    return best


def generosity(value: float | Budget) -> float:
    return value.hours / _DAYS_IN[value.per] if isinstance(value, Budget) else value
