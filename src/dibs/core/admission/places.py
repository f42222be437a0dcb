"""Where a job may run: its pools in order of preference, and the type and labels that its nodes must have."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from dibs.core.admission.offers import Offer
from dibs.core.jobs.model import Terms
from dibs.core.policy.model import Policy, Profile
from dibs.core.reasons import Refusal, listing, suggestion_among
from dibs.core.resources import ANYWHERE, CONTROL_PLANE, Place, PoolShare


class _Preference(NamedTuple):
    pools: Sequence[str]
    goes_on: bool  # Whether the list does, after these.
    closed_by: Sequence[str] = ()  # The groups whose `fallback: false` ends it here.


def place_for(
    policy: Policy, offer: Offer, pool: str | None = None, fallback: bool | None = None, node_type: str | None = None
) -> Place:
    """Given what the job itself says. `pool` may be several, with commas between."""
    limits, profile = offer.limits, offer.profile
    is_plain = not (policy.pools or profile or limits.labels.value or limits.pool.value or pool)
    if is_plain and limits.pools.value == policy.open_pools:
        return Place(node_type=node_type) if node_type else ANYWHERE
    if profile and profile.node_type and node_type not in (None, profile.node_type):
        message = f"Profile {profile.name} is for nodes of type {profile.node_type}. Leave out --node-type."
        raise Refusal("invalid", message)

    shares = _pools_in_order(policy, offer, _preferences(policy, offer, pool, fallback, node_type))
    placed = _is_placed_by(profile) or bool(node_type or pool)
    if profile is None:
        return Place(shares, node_type, () if placed else limits.labels.value)
    labels = profile.labels if placed else limits.labels.value
    return Place(shares, node_type or profile.node_type, labels, profile.dedicated)


def _is_placed_by(profile: Profile | None) -> bool:
    return profile is not None and bool(profile.pool or profile.node_type or profile.labels)


def _pools_in_order(policy: Policy, offer: Offer, preferences: Iterable[_Preference]) -> tuple[PoolShare, ...]:
    """Each preferred pool is a level of its own, and the rest share the last."""
    open_pools = offer.limits.pools.value
    preferred: dict[str, None] = {}
    goes_on = True
    for names, goes_on, _ in preferences:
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
    policy: Policy, offer: Offer, pool: str | None, fallback: bool | None, node_type: str | None
) -> Iterator[_Preference]:
    # A person's usual pools and labels are only for work that does not say where it goes.
    named, usual = pool.split(",") if pool else [], not (node_type or _is_placed_by(offer.profile))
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
        yield _Preference([pinned], False)
    if named:
        yield _Preference(named, bool(fallback))
    if app := offer.app:
        yield _Preference(app.pools, app.fallback and not (app.pools and fallback is False))
    if usual and offer.limits.pool.value in open_pools:
        yield _Preference([offer.limits.pool.value], bool(fallback))
    groups = {name: policy.groups[name] for name in offer.person.groups} if usual else {}
    if groups := {name: group for name, group in groups.items() if group.pools or not group.fallback}:
        names = [name for group in groups.values() for name in group.pools]
        is_closed = not any(group.fallback for group in groups.values())
        yield _Preference(names, not is_closed and fallback is not False, list(groups) if is_closed else ())


def _not_open(offer: Offer, pool: str | None) -> Refusal:
    allowed = offer.limits.pools
    message = f"{offer.person.name} may not use {f'pool {pool}' if pool else 'any pool'}: {allowed.source} "
    message += f"allows {listing(allowed.value) or 'none'}."
    return Refusal("not_permitted", message, rule=allowed.source, pools=allowed.value)


def groups_that_confine(policy: Policy, offer: Offer, terms: Terms) -> Sequence[str]:
    """Those whose `fallback: false` keeps a job out of other pools, if today's policy gives it the same pools."""
    place = terms.request.place
    with suppress(Refusal):
        preferences = list(_preferences(policy, offer, terms.pool, terms.fallback, place.node_type))
        if place.pools == _pools_in_order(policy, offer, preferences):
            unclosed = [each._replace(goes_on=True) if each.closed_by else each for each in preferences]
            if place.pools != _pools_in_order(policy, offer, unclosed):
                return preferences[-1].closed_by
    return ()
