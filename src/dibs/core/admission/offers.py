"""What one person can have, given the policy and today's nodes: by default, and at most."""

import math
from contextlib import suppress
from dataclasses import dataclass

from dibs.core.admission.terms import RESERVATION_OF
from dibs.core.jobs.model import Terms
from dibs.core.policy.apps import versions_named_by
from dibs.core.policy.limits import Figure, Figures, Limits, limits_of, overlaid
from dibs.core.policy.model import App, Policy, Profile
from dibs.core.policy.people import Person
from dibs.core.policy.profiles import sizes_of
from dibs.core.reasons import Refusal
from dibs.core.resources import RESOURCES, Place
from dibs.core.state.model import State


@dataclass(frozen=True, slots=True)
class Offer:
    person: Person
    app: App | None
    profile: Profile | None
    limits: Limits
    default: Figures
    most: Figures  # The tightest of max, quotas and may_override. A limit may always equal its reservation.
    notices: tuple[str, ...] = ()


def offer_to(state: State, person: Person, app: App | None = None, profile: Profile | None = None) -> Offer:
    limits = limits_of(state.policy, person, app)
    default = dict(limits.default)
    if profile is not None:
        sizes = sizes_of(profile, state.specs())
        default = {name: figure for name, figure in default.items() if RESERVATION_OF.get(name) not in sizes}
        own = {name: Figure(value, f"profile {profile.name}", needed=True) for name, value in sizes.items()}
        default = overlaid(default, own)

    most = _caps(state.policy, person, limits)
    for name, cap in most.items():
        figure = default.get(name, Figure(math.inf, "") if name == "time_limit" else None)
        if figure is not None and figure.value > cap.value and not (figure.needed and name in RESOURCES):
            default[name] = Figure(cap.value, f"{figure.source}, cut to {cap.source}" if figure.source else cap.source)
    if not limits.may_override.value:
        source = f"{limits.may_override.source}, with may_override: false"
        for name in (*RESOURCES, *RESERVATION_OF, "time_limit"):
            if figure := default.get(name) or default.get(RESERVATION_OF.get(name, "")):
                _tighten(most, name, Figure(figure.value, source))
    return Offer(person, app, profile, limits, default, most)


def _caps(policy: Policy, person: Person, limits: Limits) -> Figures:
    """A job that is larger than a quota would wait for ever, so a quota is a maximum too."""
    caps = {name: figure._replace(source=f"the max of {figure.source}") for name, figure in limits.max.items()}
    for limit, reservation in RESERVATION_OF.items():
        if reservation in caps:
            caps.setdefault(limit, caps[reservation])
    for name, figure in limits.quota.items():
        _tighten(caps, name, figure._replace(source=f"the quota of {figure.source}"))
    for group in person.groups:
        for name, value in policy.groups[group].quota.items():
            _tighten(caps, name, Figure(value, f"the quota of group {group}"))
    return {name: cap for name, cap in caps.items() if cap.value < math.inf}


def _tighten(caps: Figures, name: str, cap: Figure[float]) -> None:
    if name not in caps or cap.value < caps[name].value:
        caps[name] = cap


def offer_behind(state: State, person: Person, terms: Terms) -> Offer:
    """For a job that exists, whose app or profile may have left the policy since."""
    app = None
    if terms.app is not None:
        app = App(terms.app, terms.app_version or "")
        with suppress(Refusal):
            app = versions_named_by(state.policy, app.label, person)[0]
    with suppress(Refusal):
        return offer_to(state, person, app, state.policy.profiles.get(terms.profile or ""))
    return offer_to(state, person, app)


def largest_in(state: State, place: Place) -> Figures:
    """Of each resource by itself: the most that one job could have on any node."""
    largest: Figures = {}
    for node in state.all_specs():
        if (allowed := node.allowance(place)) is None or (widest := node.widest_share(place)) is None:
            continue
        for name, value, whole in zip(RESOURCES, allowed[:3], node.capacity.total[:3], strict=True):
            if name not in largest or value > largest[name].value:
                share = f"max_node_share of pool {widest.pool}, on " if value < whole else ""
                largest[name] = Figure(value, f"{share}node {node.name}")
    return largest
