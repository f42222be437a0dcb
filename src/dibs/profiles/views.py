"""Profiles as JSON: one shape, whether they are in force, generated or imported."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from typing_extensions import TypedDict

from dibs.core.admission.offers import offer_to
from dibs.core.admission.requests import terms_within
from dibs.core.admission.terms import figure_in_json, figures_of
from dibs.core.policy.model import FreeImage, ImageChoice, Profile, Sizes
from dibs.core.policy.people import Person
from dibs.core.policy.profiles import (
    default_profile,
    images_for,
    may_name_an_image,
    profiles_for,
    pull_policy_for,
    sizes_of,
)
from dibs.core.reasons import Refusal
from dibs.core.state.model import State

Definition = dict[str, Any]  # What stands under a profile's name in a policy.


class ProfileLimits(TypedDict):
    cpu: float | None
    memory: float | None


class ProfileResources(ProfileLimits):
    gpu: float


class ImageView(TypedDict):
    name: str
    display_name: str
    image: str
    pull_policy: str


class FreeImageView(TypedDict):
    pattern: str
    message: str


class ProfileView(TypedDict):
    """`share` is the n of 1/n. The first of `images` is the default. A figure is null if the profile leaves it open."""

    name: str
    display_name: str
    description: str
    default: bool
    share: int | None
    node_type: str | None
    dedicated: bool
    resources: ProfileResources
    limits: ProfileLimits
    gpu_model: str | None
    time_limit: float | None
    pool: str | None
    labels: dict[str, str]
    images: list[ImageView]
    free_image: FreeImageView | None
    notices: list[str]


class DraftView(ProfileView):
    """A profile that is not in force. `definition` is what to put under its name in the policy."""

    definition: Definition


def listed_for(state: State, person: Person) -> list[ProfileView]:
    default = default_profile(state.policy, person)
    views = []
    for profile in profiles_for(state.policy, person):
        free = profile.free_image if may_name_an_image(profile, person) else None
        shown = replace(profile, default=profile is default)
        views.append(_view(shown, *_on_todays_nodes(state, person, profile), images_for(profile, person), free))
    return views


def _on_todays_nodes(state: State, person: Person, profile: Profile) -> tuple[Sizes, list[str]]:
    """What a job would get; or else what it would ask for, and why it would be refused."""
    try:
        offer = offer_to(state, person, None, replace(profile, images=(), free_image=None))
        return figures_of(terms_within(state, offer, "", {})), []
    except Refusal as refusal:
        sizes = profile.resources
        with suppress(Refusal):
            sizes = sizes_of(profile, state.specs())
        return sizes, [refusal.reason.message]


def draft_view(profile: Profile, definition: Definition, sizes: Sizes, notices: Sequence[str] = ()) -> DraftView:
    images = sorted(profile.images, key=lambda each: not each.default)
    return {**_view(profile, sizes, notices, images, profile.free_image), "definition": definition}


def _view(
    profile: Profile, sizes: Sizes, notices: Sequence[str], images: Iterable[ImageChoice], free: FreeImage | None
) -> ProfileView:
    def figure(*names: str) -> float | None:
        return next((figure_in_json(name, sizes[name]) for name in names if name in sizes), None)

    return {
        "name": profile.name,
        "display_name": profile.display_name or profile.name,
        "description": profile.description,
        "default": profile.default,
        "share": profile.share,
        "node_type": profile.node_type,
        "dedicated": profile.dedicated,
        "resources": {"cpu": figure("cpu"), "memory": figure("memory"), "gpu": figure("gpu") or 0},
        "limits": {"cpu": figure("cpu_limit", "cpu"), "memory": figure("memory_limit", "memory")},
        "gpu_model": profile.gpu_model,
        "time_limit": figure("time_limit"),
        "pool": profile.pool,
        "labels": dict(profile.labels),
        "images": [_image_view(profile, choice) for choice in images],
        "free_image": {"pattern": free.pattern, "message": free.message} if free else None,
        "notices": list(notices),
    }


def _image_view(profile: Profile, choice: ImageChoice) -> ImageView:
    return {
        "name": choice.key,
        "display_name": choice.display_name or choice.key,
        "image": choice.image,
        "pull_policy": pull_policy_for(choice.image, profile),
    }
