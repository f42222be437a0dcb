"""Routes that say what the caller can have: /limits and /apps."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Response
from typing_extensions import TypedDict

from dibs.core.admission.offers import Offer, largest_in
from dibs.core.admission.places import place_for
from dibs.core.admission.requests import Choice, offer_for, terms_within
from dibs.core.admission.terms import FIGURES, figure_in_json, figures_of
from dibs.core.events import Changes
from dibs.core.policy.apps import apps_for, find_app
from dibs.core.policy.limits import SINGLE_SETTINGS, Figure, Figures
from dibs.core.policy.model import App, Listen
from dibs.core.reasons import Refusal
from dibs.core.resources import RESOURCES
from dibs.core.state.model import State
from dibs.documents.policy.fields import Key
from dibs.server.api.call import Call
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.auth.audiences import is_somebody
from dibs.server.jobs.surroundings import home_of
from dibs.store.tables import tokens

router = router_for("limits")

FiguresView = dict[str, float | None]  # By cpu, memory, gpu, cpu_limit, memory_limit and time_limit; null for none.


class MyLimitsView(TypedDict):
    """`max` is the most that may be asked for, and `largest` the most that a node can give one job.

    `sources` names where each came from, under keys such as "max.memory" and "may_override". `home` is where
    work starts unless it names a directory.
    """

    user: str
    groups: list[str]
    home: str
    app: str | None
    profile: str | None
    default: FiguresView
    max: FiguresView
    largest: FiguresView
    may_override: bool
    priorities: list[str]
    preempt: list[str]
    pools: list[str]
    pool: str | None
    labels: dict[str, str]
    sources: dict[str, str]


class AppView(TypedDict):
    """`resources` is the app's own; /limits says what the rules make of them. One that listens is for a service."""

    name: str
    version: str | None
    description: str
    command: list[str]
    image: str | None
    resources: FiguresView
    gpu_model: str | None
    listen: Listen | None


@router.get("/limits", response_model=MyLimitsView)
async def show_limits(
    call: Call,
    app: Annotated[str | None, Query(description="Such as solver or solver@2.1.")] = None,
    profile: Annotated[str | None, Query(description="Empty for none, not even the default one.")] = None,
    pool: str | None = None,
    user: Annotated[Key | None, Query(description="Someone else's: for those who may read the policy.")] = None,
) -> Response:
    """The caller's default and maximum, the largest job that the cluster can hold, and the rule behind each figure."""
    if user is not None and user != call.user:
        call.policies.check_may_read(call.caller)
        _check_exists(call, user)
    user = user or call.user
    state, asked = call.writer.state, Changes(pool=pool) if pool else Changes()
    offer = offer_for(state, call.writer.person(user), asked, Choice(app, profile))
    rules = offer.limits
    place = place_for(state.policy, offer, pool or None) if rules.pools.value else None
    nowhere: Figure[float] = Figure(0, f"there is no node that {(place and place.describe()) or 'is open to you'}")
    tables = {
        "default": _defaults(state, offer, asked),
        "max": offer.most,
        "largest": (place and largest_in(state, place)) or dict.fromkeys(RESOURCES, nowhere),
    }
    settings = {name: getattr(rules, name) for name in SINGLE_SETTINGS}
    sources = {f"{table}.{name}": each.source for table, figures in tables.items() for name, each in figures.items()}
    return reply(
        {
            "user": user,
            "groups": offer.person.groups,
            "home": home_of(user),
            "app": offer.app and offer.app.label,
            "profile": offer.profile and offer.profile.name,
            **{table: _figures_view(figures) for table, figures in tables.items()},
            **{name: setting.value for name, setting in settings.items()},
            "labels": dict(rules.labels.value),
            "sources": sources | {name: setting.source for name, setting in settings.items()},
        }
    )


def _check_exists(call: Call, user: str) -> None:
    """On a cluster, somebody may be known only by a token, by signing in, or by their work."""
    writer = call.writer
    has_come = (
        user in writer.directory.claimed or user in writer.state.ledger.users or tokens.listed(writer.store, user)
    )
    if not (has_come or is_somebody(writer.state.policy, user)):
        raise Refusal("invalid", f"There is no user called {user}. Check its spelling.")


def _defaults(state: State, offer: Offer, asked: Changes) -> Figures:
    """As a job would really get them."""
    defaults = dict(offer.default)
    with suppress(Refusal):
        for name, value in figures_of(terms_within(state, offer, "", asked)).items():
            if name in defaults and value < defaults[name].value:
                defaults[name] = Figure(value, f"{defaults[name].source}, cut to what a node can give")
    return defaults


def _figures_view(figures: Figures) -> FiguresView:
    return {name: figure_in_json(name, figures[name].value) if name in figures else None for name in FIGURES}


def _app_view(app: App) -> AppView:
    return {
        "name": app.name,
        "version": app.version or None,
        "description": app.description,
        "command": list(app.command),
        "image": app.image,
        "resources": {name: figure_in_json(name, value) for name, value in app.resources.items()},
        "gpu_model": app.gpu_model,
        "listen": app.listen,
    }


@router.get("/apps", response_model=list[AppView])
async def list_apps(call: Call) -> Response:
    """Every version that the caller may run, each app's newest first."""
    return reply(list(map(_app_view, apps_for(call.writer.state.policy, call.person))))


@router.get("/apps/{name:path}", response_model=AppView)
async def show_app(call: Call, name: str) -> Response:
    """`solver@2.1`, or `solver` for the newest version that the caller may run."""
    return reply(_app_view(find_app(call.writer.state.policy, call.person, name)))
