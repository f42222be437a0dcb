"""Making sense of all that has been asked of a service. The recipe is the part of it that a replica is made from."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, cast

from dibs.core.admission.requests import Choice
from dibs.core.events import Changes
from dibs.core.jobs.model import Preempt, Priority
from dibs.core.policy.apps import find_app
from dibs.core.policy.model import App, Listen
from dibs.core.policy.people import Audience, Person
from dibs.core.reasons import Refusal, listing
from dibs.core.resources import Feature
from dibs.core.services.model import Autoscale, Revision, Settings, TieBreak
from dibs.core.services.replicas import Check
from dibs.core.services.sidecars import terms_with_sidecars
from dibs.core.state.model import State
from dibs.documents.jobs.spec import TermsDocument
from dibs.documents.services.spec import MOST_SIDECARS, Asked, ScalingOptions

_AUTOSCALE_KEYS = ("min_replicas", "max_replicas", "per_replica", "busy_share", "cooldown")  # In Autoscale's order.
_CHECK_KEYS = {"health_failures": "failures", "health_start": "start_within"}
_KINDS_OF_CHECK = ("health_command", "health_path")


class Probe(NamedTuple):
    """How health is found out. With neither a command nor a path, it is enough that the replica listens."""

    command: list[str] | None = None
    path: str | None = None
    interval: float = 10
    timeout: float = 5


def recipe_in(asked: Mapping[str, Any]) -> Asked:
    return {key: value for key, value in asked.items() if key not in ScalingOptions.model_fields and value != {}}


def laid_over(recipe: Mapping[str, Any], settings: Settings, given: Asked, unset: Collection[str]) -> Asked:
    """What a service has, with a change made. Variables and side-cars are changed by name."""
    autoscale = dict(zip(_AUTOSCALE_KEYS, settings.autoscale or (), strict=False))
    old = {**recipe, **autoscale, "tie_break": settings.tie_break, "idle_timeout": settings.idle_timeout}
    dropped = set(unset)
    if "max_replicas" in unset:
        dropped.update(_AUTOSCALE_KEYS)
    if not given.keys().isdisjoint(_KINDS_OF_CHECK):
        dropped.update(_KINDS_OF_CHECK)
    elif not dropped.isdisjoint(_KINDS_OF_CHECK):
        dropped.update(key for key in old if key.startswith("health_"))
    if ("app" in given and "app" not in old) or "app" in unset:
        dropped.add("command")  # It would turn from a program into arguments, or back.
    kept = {key: value for key, value in old.items() if key not in dropped}
    for key, _, name in (each.partition(".") for each in unset if "." in each):
        if name not in old.get(key, ()):
            raise Refusal(
                "invalid", f"It has no {key}.{name} to unset. It has {listing(list(old.get(key, ()))) or 'none'}."
            )
        kept[key] = {other: value for other, value in kept.get(key, {}).items() if other != name}
    new = kept | given
    if "env" in given:
        new["env"] = kept.get("env", {}) | given["env"]
    if "sidecars" in given:
        before = kept.get("sidecars", {})
        new["sidecars"] = before | {name: before.get(name, {}) | each for name, each in given["sidecars"].items()}
    return new


def choice_in(recipe: Mapping[str, Any]) -> Choice:
    return Choice(*map(recipe.get, Choice._fields))


def changes_in(recipe: Mapping[str, Any]) -> Changes:
    kinds = {"priority": Priority, "preempt": Preempt}
    given = {key: value for key, value in recipe.items() if key in TermsDocument.model_fields}
    return cast(Changes, {key: kinds[key](value) if key in kinds else value for key, value in given.items()})


def app_in(state: State, person: Person, recipe: Mapping[str, Any]) -> App | None:
    return find_app(state.policy, person, recipe["app"]) if "app" in recipe else None


def revision_of(
    state: State, person: Person, name: str, recipe: Mapping[str, Any], number: int
) -> tuple[Revision, list[str]]:
    """What the policy makes of it, and what its owner should be told."""
    listen, notices = listen_in(recipe, app_in(state, person, recipe)), []
    check_recipe(recipe, listen)
    asked = changes_in(recipe) | Changes(replica_needs=_needs_in(recipe, listen))
    terms = terms_with_sidecars(state, person, name, asked, choice_in(recipe), recipe.get("sidecars", {}))
    if terms.preempt is Preempt.FREEZE:
        terms = terms._replace(preempt=Preempt.REQUEUE)
        notices.append("A frozen replica would serve nobody, so it gives way by requeue instead, when it is idle.")
    if terms.time_limit is not None and "time_limit" not in recipe:
        notices.append("The policy gives each replica a time limit, which stops even a busy one. See `dibs limits`.")
    return Revision(number, terms, check_in(recipe, listen), listen), notices


def _needs_in(recipe: Mapping[str, Any], listen: Listen | None) -> frozenset[Feature]:
    needed = {
        Feature.SOCKET: listen is Listen.SOCKET,
        Feature.SIDECARS: recipe.get("sidecars"),
        Feature.HEALTH_COMMAND: "health_command" in recipe,
    }
    return frozenset(filter(needed.get, needed))


def listen_in(recipe: Mapping[str, Any], app: App | None) -> Listen | None:
    listen = recipe.get("listen", app and app.listen)
    return Listen(listen) if listen else None


def probe_in(recipe: Mapping[str, Any]) -> Probe:
    return Probe(**{name: recipe[f"health_{name}"] for name in Probe._fields if f"health_{name}" in recipe})


def check_in(recipe: Mapping[str, Any], listen: Listen | None) -> Check | None:
    if listen is None and recipe.keys().isdisjoint(_KINDS_OF_CHECK):
        return None
    return Check(**{name: recipe[key] for key, name in _CHECK_KEYS.items() if key in recipe})


def check_recipe(recipe: Mapping[str, Any], listen: Listen | None) -> None:
    sidecars, about_health = recipe.get("sidecars", {}), [key for key in recipe if key.startswith("health_")]
    if recipe.get("retries"):
        raise Refusal("invalid", "A replica is always started again, so a service has no retries. Leave that out.")
    if recipe.get("nodes", 1) > 1:
        raise Refusal("invalid", "A service cannot be a gang. Leave out --nodes, and use --replicas.")
    if recipe.keys() >= set(_KINDS_OF_CHECK):
        raise Refusal("invalid", "It has both health-command and health-path. Choose one.")
    if "health_path" in recipe and listen is None:
        raise Refusal("invalid", "health-path is asked of a service that listens. Add listen: socket or port.")
    if about_health and check_in(recipe, listen) is None:
        raise Refusal("invalid", f"It has {_spelt(about_health)}, but no check. Add health-command or health-path.")
    if idle := [name for name, each in sidecars.items() if "command" not in each]:
        raise Refusal("invalid", f"Side-car {idle[0]} has no command. Give it one, or check how its name is spelt.")
    if len(sidecars) > MOST_SIDECARS:
        raise Refusal("invalid", f"A service may have at most {MOST_SIDECARS} side-cars.")


def settings_in(asked: Mapping[str, Any], app: App | None = None, shared_with: Audience = ()) -> Settings:
    idle_timeout = asked.get("idle_timeout", app.idle_timeout if app else None)
    return Settings(TieBreak(asked.get("tie_break", TieBreak.NEWEST)), _autoscale_in(asked), idle_timeout, shared_with)


def _autoscale_in(asked: Mapping[str, Any]) -> Autoscale | None:
    given = {key: name for key, name in zip(_AUTOSCALE_KEYS, Autoscale._fields, strict=True) if key in asked}
    if not given:
        return None
    if "max_replicas" not in given:
        raise Refusal("invalid", f"It has {_spelt(given)}, but autoscaling also needs max-replicas. Add that.")
    values = {"least": min(1, asked["max_replicas"])} | {name: asked[key] for key, name in given.items()}
    autoscale = Autoscale(**values)
    if autoscale.least > autoscale.most:
        raise Refusal("invalid", f"min-replicas, {autoscale.least}, is above max-replicas, {autoscale.most}.")
    return autoscale


def _spelt(keys: Collection[str]) -> str:
    return listing([key.replace("_", "-") for key in keys])
