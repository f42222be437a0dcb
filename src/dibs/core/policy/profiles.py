"""Finding a profile, and what it comes to on today's nodes."""

import math
import re
from collections.abc import Iterable

from dibs.core.admission.terms import RESERVATION_OF
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import ImageChoice, Policy, Profile, PullPolicy, Sizes
from dibs.core.policy.people import Person
from dibs.core.policy.shares import most_shares, share_of, smallest_of
from dibs.core.reasons import Refusal, listing, suggestion_among
from dibs.core.text.units import LEAST_MEMORY


def profiles_for(policy: Policy, person: Person) -> list[Profile]:
    return [profile for profile in policy.profiles.values() if is_visible(profile, person)]


def is_visible(profile: Profile, person: Person) -> bool:
    """One whose every image is for other people would only be a dead end."""
    has_an_image = not profile.images or images_for(profile, person) or may_name_an_image(profile, person)
    return person.is_in(profile.audience) and bool(has_an_image)


def find_profile(policy: Policy, person: Person, name: str) -> Profile:
    profile = policy.profiles.get(name)
    if profile is None:
        hint = suggestion_among(name, [each.name for each in profiles_for(policy, person)], "profiles")
        raise Refusal("unknown_profile", f"There is no profile called {name}. {hint}", profile=name)
    if not is_visible(profile, person):
        message = f"{person.name} may not use profile {name}. `dibs profiles list` shows the ones that are open."
        raise Refusal("not_permitted", message, profile=name)
    return profile


def default_profile(policy: Policy, person: Person) -> Profile | None:
    """The one that is meant most nearly for this person."""
    visible = (profile for profile in policy.default_profiles if is_visible(profile, person))
    return max(visible, key=lambda profile: person.closeness_to(profile.audience) or 0, default=None)


def sizes_of(profile: Profile, nodes: Iterable[NodeSpec]) -> Sizes:
    if profile.share is None:
        return profile.resources
    totals = [node.capacity.total for node in nodes if node.type == profile.node_type and node.cpu]
    share = f"Profile {profile.name} is 1/{profile.share} of a node of type {profile.node_type}"
    if not totals:
        raise Refusal("too_large", f"{share}, and there is no such node now.", profile=profile.name)
    available = smallest_of(totals)
    sizes = _laid_over(share_of(available, profile.share, profile.margin), profile.resources)
    if not sizes["cpu"] or sizes["memory"] < LEAST_MEMORY:
        most = most_shares(available, profile.margin)
        least = f" The smallest share that works is 1/{most}." if most else ""
        raise Refusal("invalid", f"{share}, which is too little to run anything.{least}", profile=profile.name)
    return sizes


def _laid_over(share: Sizes, written: Sizes) -> Sizes:
    """A limit is never below its reservation. Where the two disagree, the one that was written wins."""
    sizes = {**share, **written}
    for limit, reservation in RESERVATION_OF.items():
        if sizes.get(limit, math.inf) < sizes[reservation]:
            sizes[reservation] = sizes[limit] = sizes[limit if limit in written else reservation]
    return sizes


def images_for(profile: Profile, person: Person) -> list[ImageChoice]:
    """The default comes first."""
    return sorted((each for each in profile.images if person.is_in(each.audience)), key=lambda each: not each.default)


def may_name_an_image(profile: Profile, person: Person) -> bool:
    return profile.free_image is not None and person.is_in(profile.free_image.audience)


def chosen_image(profile: Profile, person: Person, asked: str | None) -> str | None:
    choices, free = images_for(profile, person), profile.free_image
    if choice := next((each for each in choices if asked in (None, each.key, each.image)), None):
        return choice.image
    if asked is None:
        if profile.images:
            raise Refusal("invalid", f"Profile {profile.name} needs an image. Name one with --image.", setting="image")
        return None
    offered = f"Its images are {listing([each.key for each in choices])}." if choices else ""
    if free is None or not may_name_an_image(profile, person):
        message = f"Profile {profile.name} does not offer the image {asked}. {offered}"
        raise Refusal("not_permitted", message.strip(), setting="image")
    if not free.matches(asked):
        rule = free.message or f"The whole name must match {free.pattern}"
        message = f"Profile {profile.name} does not take the image {asked}. {rule}"
        raise Refusal("not_permitted", message, setting="image")
    return asked


def pull_policy_for(image: str, profile: Profile | None = None) -> PullPolicy:
    """A tag with no digit, such as `latest` or `main`, is taken to move."""
    if profile is not None and profile.pull_policy is not None:
        return profile.pull_policy
    tag = image.rpartition("/")[2].partition(":")[2]
    fixed = "@" in image or (re.search(r"[0-9]", tag) and "latest" not in tag)
    return PullPolicy.IF_NOT_PRESENT if fixed else PullPolicy.ALWAYS
