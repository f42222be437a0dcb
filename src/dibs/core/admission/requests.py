"""Turns what a person asks for into a job's terms, or refuses it with the rule and the most that they may ask for."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, cast

from dibs.core.admission.features import plainer_defaults, with_needs
from dibs.core.admission.gangs import check_gang
from dibs.core.admission.offers import Offer, largest_in, offer_behind, offer_to
from dibs.core.admission.places import place_for
from dibs.core.admission.terms import (
    FIGURES,
    RESERVATION_OF,
    changed_terms,
    describe_figure,
    figure_in_json,
    figures_of,
)
from dibs.core.events import Changes
from dibs.core.jobs.model import Preempt, Priority, Terms
from dibs.core.policy.apps import find_app
from dibs.core.policy.limits import limits_of
from dibs.core.policy.people import Person
from dibs.core.policy.profiles import chosen_image, default_profile, find_profile, pull_policy_for
from dibs.core.reasons import Refusal, listing
from dibs.core.resources import RESOURCES, Feature, Place, Request
from dibs.core.scheduling.reach import could_ever_start, names_that_could_hold
from dibs.core.scheduling.refusals import check_could_fit
from dibs.core.state.model import State


class Choice(NamedTuple):
    """What a job takes from the catalogue."""

    app: str | None = None
    profile: str | None = None  # Empty for none, not even the default one.
    image: str | None = None


NO_CHOICE = Choice()
_ALL_CHECKED = (*FIGURES, "priority", "preempt")


def resolve_terms(state: State, person: Person, name: str, asked: Changes, choice: Choice = NO_CHOICE) -> Terms:
    return terms_within(state, offer_for(state, person, asked, choice), name, asked, choice.image)


def offer_for(state: State, person: Person, asked: Changes, choice: Choice) -> Offer:
    policy = state.policy
    app = find_app(policy, person, choice.app) if choice.app else None
    if choice.profile:
        return offer_to(state, person, app, find_profile(policy, person, choice.profile))
    is_left_open = app is None and choice.profile is None and policy.default_profiles
    if is_left_open and asked.keys().isdisjoint((*RESOURCES, *RESERVATION_OF, "gpu_model")):
        return _offer_of_default_profile(state, person, asked)
    return offer_to(state, person, app)


def _offer_of_default_profile(state: State, person: Person, asked: Changes) -> Offer:
    """Unless a rule's default is meant more nearly for this person, or the profile cannot be had."""
    profile, defaults = default_profile(state.policy, person), limits_of(state.policy, person).default
    if profile and (person.closeness_to(profile.audience) or 0) >= max(defaults[name].closeness for name in RESOURCES):
        try:
            offer = offer_to(state, person, None, profile)
            terms_within(state, offer, "", asked)
        except Refusal as refusal:
            notice = f"It gets the plain defaults in place of the default profile. {refusal.reason.message}"
            return replace(offer_to(state, person), notices=(notice,))
        return offer
    return offer_to(state, person)


def terms_within(state: State, offer: Offer, name: str, asked: Changes, image: str | None = None) -> Terms:
    _check_not_dedicated(offer, asked)
    choices = list(plainer_defaults(_default_terms(state, offer, name, asked, image), asked))
    for defaults in choices:
        terms = _cut_to_a_node(state, offer, defaults, asked)
        if len(choices) == 1 or could_ever_start(state, terms):
            break
    else:  # Rounding a share of a GPU up is no help, and would only confuse the refusal.
        plainest = choices[-1]._replace(request=choices[0].request)
        terms = _cut_to_a_node(state, offer, plainest, asked)
    terms = with_needs(_with_limits_in_bounds(state, offer, terms, asked), asked)
    check_gang(state, offer, terms)
    _check(state, offer, terms, _ALL_CHECKED, asked)
    try:
        check_could_fit(state, terms)
    except Refusal as refusal:
        reason = refusal.reason
        raise Refusal(reason.code, reason.message, **reason.details, asked=terms.request.in_json()) from None
    return terms


def _default_terms(state: State, offer: Offer, name: str, asked: Changes, asked_image: str | None) -> Terms:
    app, profile, allowed = offer.app, offer.profile, offer.limits.priorities.value
    figures = {key: figure.value for key, figure in offer.default.items() if figure.value < math.inf}
    cpu, memory, gpu = (int(figures[key]) for key in RESOURCES)
    model = (profile and profile.gpu_model) or (app and app.gpu_model) or None
    image, preempt = _image(offer, asked_image), offer.limits.preempt.value
    if asked.get("housekeeping"):
        place = Place(housekeeping=True, node=asked.get("node"))
    else:
        place = place_for(state.policy, offer, asked.get("pool"), asked.get("fallback"), asked.get("node_type"))
    if image and (asked_image or any(spec.cpu and Feature.IMAGE not in spec.lacks for spec in state.specs())):
        place = place._replace(needs=frozenset({Feature.IMAGE}))
    gives_way = Preempt.NEVER not in preempt and asked.get("nodes", 1) == 1
    return Terms(
        name,
        Request(cpu, memory, gpu, model if gpu else None, place),
        figures.get("time_limit"),
        next((each for each in (Priority.NORMAL, *Priority) if each in allowed), Priority.NORMAL),
        next(iter(preempt), Preempt.NEVER) if gives_way else Preempt.NEVER,
        cpu_limit=int(figures.get("cpu_limit", 0)) or None,
        memory_limit=int(figures.get("memory_limit", 0)) or None,
        app=app.name if app else None,
        app_version=app.version if app and app.version else None,
        profile=profile.name if profile else None,
        image=image,
        pull_policy=image and pull_policy_for(image, profile),
    )


def _image(offer: Offer, asked: str | None) -> str | None:
    app, profile, may_override = offer.app, offer.profile, offer.limits.may_override
    if app is not None and app.image:
        if asked not in (None, app.image):
            message = f"{app.label} runs in its own image, {app.image}. Leave out --image."
            raise Refusal("invalid", message, setting="image")
        return app.image
    if profile is not None and (profile.images or profile.free_image):
        return chosen_image(profile, offer.person, asked)
    if asked and not may_override.value:
        message = f"{offer.person.name} may not name an image, by {may_override.source}. Use an app or a profile."
        raise Refusal("not_permitted", message, rule=may_override.source, setting="image")
    return asked


def _cut_to_a_node(state: State, offer: Offer, defaults: Terms, asked: Changes) -> Terms:
    """Defaults are cut down to a node that has the rest: nobody is refused over a figure that they did not choose."""
    usual, request = with_needs(changed_terms(defaults, asked), asked), defaults.request
    if usual.nodes == 1 and names_that_could_hold(state, usual):
        return usual
    cut_down = []
    for node in state.all_specs():
        if node.could_ever_hold(usual.request):
            return usual
        allowed = node.allowance(request.place) or Request(0, 0)
        cpu = request.cpu if offer.default["cpu"].needed else min(request.cpu, allowed.cpu)
        memory = request.memory if offer.default["memory"].needed else min(request.memory, allowed.memory)
        cut = defaults._replace(request=request._replace(cpu=cpu, memory=memory))
        terms = with_needs(changed_terms(cut, asked), asked)
        if cpu and memory and node.could_ever_hold(terms.request):
            cut_down.append(terms)
    return max(cut_down, key=lambda terms: (terms.request.memory, terms.request.cpu), default=usual)


def _with_limits_in_bounds(state: State, offer: Offer, terms: Terms, asked: Changes) -> Terms:
    """A limit is no way round max_node_share."""
    if terms.cpu_limit is None and terms.memory_limit is None:
        return terms
    largest, figures = largest_in(state, terms.request.place), figures_of(terms)
    for limit, reservation in RESERVATION_OF.items():
        bound = largest.get(reservation)
        if bound is not None and figures[limit] > bound.value >= figures[reservation]:
            if limit in asked:
                raise _over(state, offer, terms, {limit: bound.value}, {limit: bound.source}, asked)
            terms = changed_terms(terms, cast(Changes, {limit: bound.value}))
    return terms


def excess(offer: Offer, terms: Terms, among: Iterable[str] = FIGURES) -> dict[str, float]:
    """The figures that are too high, each with the most that it may be."""
    if not offer.most:
        return {}
    figures = figures_of(terms)
    caps = {name: offer.most[name].value for name in among if name in offer.most}
    for limit, reservation in RESERVATION_OF.items():
        if limit in caps:
            caps[limit] = max(caps[limit], figures[reservation])
    return {name: cap for name, cap in caps.items() if figures[name] > cap}


def _check(state: State, offer: Offer, terms: Terms, among: Iterable[str], asked: Changes) -> None:
    among, who = list(among), offer.person.name
    if "preempt" not in asked and terms.preempt is Preempt.REQUEUE and Preempt.FREEZE in offer.limits.preempt.value:
        among = [name for name in among if name != "preempt"]  # It stands in for a default that cannot be had.
    for name, allowed in (("priority", offer.limits.priorities), ("preempt", offer.limits.preempt)):
        if name in among and (value := getattr(terms, name)) not in allowed.value:
            message = f"{who} may not use {name} {value}: {allowed.source} allows {listing(allowed.value) or 'none'}."
            raise Refusal("not_permitted", message, rule=allowed.source, setting=name, allowed=allowed.value)
    if "jobs" in offer.most and not offer.most["jobs"].value:
        source = offer.most["jobs"].source
        raise Refusal("over_limit", f"{who} may run no jobs: {source} is 0.", resource="jobs", most=0, rule=source)
    if over := excess(offer, terms, among):
        raise _over(state, offer, terms, over, {name: offer.most[name].source for name in over}, asked)


def _over(
    state: State, offer: Offer, terms: Terms, most: Mapping[str, float], sources: Mapping[str, str], asked: Changes
) -> Refusal:
    figures, largest, who = figures_of(terms), largest_in(state, terms.request.place), offer.person.name
    about: dict[str, str] = {}
    for name, cap in most.items():
        default = offer.default.get(name)
        subject = f"The {default.source}" if default and default.needed and name not in asked else "It"
        about[name] = (
            f"{subject} asks for {describe_figure(name, figures[name])}, but the most that {who} may ask for is "
            f"{describe_figure(name, cap)}, by {sources[name]}."
        )
        if name in largest and largest[name].value < cap:
            about[name] += f" No node can give one job more than {describe_figure(name, largest[name].value)}."
    sentences = list(about.values())
    if any("may_override" in source for source in sources.values()):
        sentences.append("An administrator can allow more with may_override: true.")
    name, cap = next(iter(most.items()))
    details = {"asked": figure_in_json(name, figures[name]), "most": figure_in_json(name, cap), "rule": sources[name]}
    each = {"by_resource": about} if len(about) > 1 else {}
    return Refusal("over_limit", " ".join(sentences), resource=name, **details, **each)


def _check_not_dedicated(offer: Offer, asked: Changes) -> None:
    """Or a job could take a whole node and be counted as a sliver of one."""
    named = [name for name in (*RESOURCES, *RESERVATION_OF) if name in asked]
    if named and offer.profile and offer.profile.dedicated:
        raise Refusal("invalid", f"Profile {offer.profile.name} gives a whole node. Leave out {listing(named)}.")


def updated_terms(state: State, user: str, old: Terms, changes: Changes, *, any_priority: bool = False) -> Terms:
    """Only what is raised is checked: a job that was let in stays in, however the policy has changed."""
    offer = offer_behind(state, state.person(user), old)
    _check_not_dedicated(offer, changes)
    new = changed_terms(old, changes)
    if new.nodes != old.nodes:
        raise Refusal("invalid", "The number of nodes cannot change. Submit it again with another --nodes.")
    if not changes.keys().isdisjoint(("pool", "fallback", "node_type")):
        new = _placed_anew(state, offer, new, changes.get("node_type"))
    new = with_needs(_with_limits_in_bounds(state, offer, new, changes), changes)
    before, after = figures_of(old), figures_of(new)
    raised = [name for name in FIGURES if after[name] > before[name]]
    if new.priority != old.priority and not any_priority:
        raised.append("priority")
    if new.preempt != old.preempt:
        raised.append("preempt")
    if raised:
        check_gang(state, offer, new)
        _check(state, offer, new, raised, changes)
    return new


def retried_terms(state: State, user: str, terms: Terms) -> Terms:
    """A retry is a new request, under today's policy."""
    policy, person = state.policy, state.person(user)
    if terms.app and terms.app in policy.apps:
        known = any(app.version == (terms.app_version or "") for app in policy.apps[terms.app])
        find_app(policy, person, f"{terms.app}@{terms.app_version or ''}" if known else terms.app)
    if terms.profile and terms.profile in policy.profiles:
        find_profile(policy, person, terms.profile)
    offer = offer_behind(state, person, terms)
    still_open = [name for name in (terms.pool or "").split(",") if name in offer.limits.pools.value]
    terms = _placed_anew(state, offer, terms._replace(pool=",".join(still_open) or None))
    check_gang(state, offer, terms)
    _check(state, offer, terms, _ALL_CHECKED, {})
    check_could_fit(state, terms)
    return terms


def _placed_anew(state: State, offer: Offer, terms: Terms, node_type: str | None = None) -> Terms:
    """With the pools that today's policy makes of what its owner asked for."""
    old = terms.request.place
    if old.housekeeping:
        return terms
    kept_type = None if offer.profile and offer.profile.node_type else old.node_type
    pools = place_for(state.policy, offer, terms.pool, terms.fallback, node_type or kept_type).pools
    place = old._replace(pools=pools, node_type=node_type or old.node_type)
    return terms._replace(request=terms.request._replace(place=place))
