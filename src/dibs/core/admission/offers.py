"""What one person can have, given the policy and today's nodes: by default, at most, and where."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dibs.core.admission.terms import RESERVATION_OF
from dibs.core.policy.limits import Figure, Figures, Limits, limits_of, overlaid
from dibs.core.policy.model import App, Person, Policy, Profile
from dibs.core.policy.profiles import sizes_of
from dibs.core.reasons import Refusal, listing, suggestion_among
from dibs.core.resources import ANYWHERE, CONTROL_PLANE, RESOURCES, Place, PoolShare
from dibs.core.state import State

_Preference = tuple[Sequence[str], bool]  # The pools that one level names, and whether the list goes on after it.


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


def place_for(
    policy: Policy, offer: Offer, pool: str | None = None, fallback: bool | None = None, node_type: str | None = None
) -> Place:
    """Given what the job itself says. `pool` may be several, with commas between."""
    limits, profile = offer.limits, offer.profile
    is_plain = not (policy.pools or profile or limits.labels.value or limits.pool.value or pool)
    if is_plain and limits.pools.value == policy.open_pools:
        return Place(node_type=node_type) if node_type else ANYWHERE
    if profile and profile.node_type and node_type not in (None, profile.node_type):
        message = f"Profile {profile.name} is for nodes of type {profile.node_type}. Leave out --instance-type."
        raise Refusal("invalid", message)

    # A person's usual pools and labels are only for work that does not say where it goes.
    by_profile = profile is not None and bool(profile.pool or profile.node_type or profile.labels)
    named, usual = pool.split(",") if pool else [], not (by_profile or node_type)
    shares = _pools_in_order(policy, offer, _preferences(policy, offer, named, fallback, usual=usual))
    placed = by_profile or bool(node_type or pool)
    if profile is None:
        return Place(shares, node_type, () if placed else limits.labels.value)
    labels = profile.labels if placed else limits.labels.value
    return Place(shares, node_type or profile.node_type, labels, profile.dedicated)


def _pools_in_order(policy: Policy, offer: Offer, preferences: Iterator[_Preference]) -> tuple[PoolShare, ...]:
    """Each preferred pool is a level of its own, and the rest share the last."""
    open_pools = offer.limits.pools.value
    preferred: dict[str, None] = {}
    goes_on = True
    for names, goes_on in preferences:
        preferred |= dict.fromkeys(name for name in names if name in open_pools)
        if names and not goes_on and not preferred:
            raise _not_open(offer, names[0])
        if preferred and not goes_on:
            break
    rest = [name for name in open_pools if name not in preferred and name != CONTROL_PLANE]
    levels = {name: level for level, name in enumerate(preferred)}
    if goes_on or not preferred:
        levels |= dict.fromkeys(rest or (() if preferred else open_pools), len(preferred))
    if not levels:
        raise _not_open(offer, None)
    return tuple(
        PoolShare(name, *policy.all_pools[name].max_node_share.as_integer_ratio(), level)
        for name, level in levels.items()
    )


def _preferences(
    policy: Policy, offer: Offer, named: list[str], fallback: bool | None, *, usual: bool
) -> Iterator[_Preference]:
    pinned, open_pools = offer.profile and offer.profile.pool, offer.limits.pools.value
    if pinned and named not in ([], [pinned]):
        raise Refusal("invalid", f"This profile runs in pool {pinned}, not {listing(named)}. Leave out --pool.")
    for name in [pinned] if pinned else named:
        if name not in policy.all_pools:
            hint = suggestion_among(name, open_pools, "pools")
            raise Refusal("unknown_pool", f"There is no pool called {name}. {hint}")
        if name not in open_pools:
            raise _not_open(offer, name)
    if pinned:
        yield [pinned], False
    if named:
        yield named, bool(fallback)
    if offer.app:
        yield offer.app.pools, offer.app.fallback and not (offer.app.pools and fallback is False)
    if usual and offer.limits.pool.value in open_pools:
        yield [offer.limits.pool.value], bool(fallback)
    groups = [policy.groups[name] for name in offer.person.groups] if usual else []
    if groups := [group for group in groups if group.pools or not group.fallback]:
        names = [name for group in groups for name in group.pools]
        yield names, any(group.fallback for group in groups) and fallback is not False


def _not_open(offer: Offer, pool: str | None) -> Refusal:
    allowed = offer.limits.pools
    message = f"{offer.person.name} may not use {f'pool {pool}' if pool else 'any pool'}: {allowed.source} "
    message += f"allows {listing(allowed.value) or 'none'}."
    return Refusal("not_permitted", message, rule=allowed.source, pools=allowed.value)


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
