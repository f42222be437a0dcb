"""A policy's profiles as KubeSpawner's `profileList`."""

import html
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from typing_extensions import TypedDict

from dibs.backends.kubernetes.objects import GPU_RESOURCES, NAME_LABEL, TYPE_LABELS
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import FreeImage, ImageChoice, Profile, Sizes
from dibs.core.policy.people import EVERYONE, GROUP, USER, Audience, Person
from dibs.core.policy.profiles import default_profile, profiles_for, pull_policy_for, sizes_of
from dibs.core.reasons import Refusal, listing
from dibs.core.state.model import State
from dibs.core.text.units import WHOLE, as_number
from dibs.profiles.writing import without_empties

Json = dict[str, Any]


class Exported(TypedDict):
    profileList: list[Json]
    notices: list[str]


def export(state: State, person: Person | None) -> Exported:
    """The profiles that one person may use; or else all of them, with who may."""
    exporter, entries = _Exporter(state, person), []
    for profile in profiles_for(state.policy, person) if person else state.policy.profiles.values():
        try:
            entries.append(exporter.entry(profile))
        except Refusal as refusal:
            exporter.notices.append(f"{refusal.reason.message} It is left out.")
    return {"profileList": entries, "notices": list(dict.fromkeys(exporter.notices))}


class _Exporter:
    def __init__(self, state: State, person: Person | None) -> None:
        self._nodes, self._person = list(state.specs()), person
        self._default = person and default_profile(state.policy, person)
        self.notices: list[str] = []

    def entry(self, profile: Profile) -> Json:
        """KubeSpawner puts names and descriptions into its page as they are, so they are escaped."""
        sizes, subject = sizes_of(profile, self._nodes), f"Profile {profile.name}"
        if sizes.get("gpu", 0) % WHOLE:
            raise Refusal("invalid", f"{subject} has part of a GPU, which Kubernetes cannot give.")
        if (allowed := self._allowed(subject, profile.audience)) is None:
            raise Refusal("invalid", f"{subject} is not for any group.")
        overrides = _resources(sizes) | {
            "node_selector": _node_selector(profile, self._nodes),
            "environment": {name: re.sub(r"[{}]", r"\g<0>\g<0>", text) for name, text in profile.environment.items()},
        }
        options = {}
        if len(profile.images) == 1 and profile.images[0].audience == (EVERYONE,) and not profile.free_image:
            overrides |= _image(profile, profile.images[0].image)
        elif option := self._image_option(profile):
            options["image"] = option
        elif profile.pull_policy:
            overrides["image_pull_policy"] = str(profile.pull_policy)
        self.notices += _losses(profile, sizes)
        entry = {
            "slug": profile.name,
            "display_name": html.escape(profile.display_name or profile.name, quote=False),
            "description": html.escape(profile.description, quote=False),
            "default": profile is self._default if self._person else profile.default,
            **allowed,
            "kubespawner_override": without_empties(overrides),
            "profile_options": options,
        }
        return without_empties(entry)

    def _allowed(self, subject: str, audience: Audience) -> Json | None:
        """None if it is to be left out. An empty `allowed_groups` would mean everyone on some hubs."""
        if self._person:
            return {} if self._person.is_in(audience) else None
        if EVERYONE in audience:
            return {}
        if users := [each.removeprefix(USER) for each in audience if each.startswith(USER)]:
            self.notices.append(f"{subject} is not exported for {listing(users)}: allowed_groups cannot name a person.")
        if not (groups := [each.removeprefix(GROUP) for each in audience if each.startswith(GROUP)]):
            return None
        self.notices.append("KubeSpawner by itself ignores allowed_groups. The hub must filter by it, as 2i2c's do.")
        return {"allowed_groups": groups}

    def _image_option(self, profile: Profile) -> Json | None:
        choices: Json = {}
        for choice in sorted(profile.images, key=lambda each: not each.default):
            if (allowed := self._allowed(f"Image {choice.key} of {profile.name}", choice.audience)) is not None:
                choices[choice.key] = _choice(profile, choice, default=not choices) | allowed
        free, unlisted = profile.free_image, None
        if free and (allowed := self._allowed(f"The free image of {profile.name}", free.audience)) is not None:
            unlisted = _unlisted_choice(profile, free) | allowed
        if profile.images and not choices and not unlisted:
            raise Refusal("invalid", f"Profile {profile.name} has no image for any group.")
        if unlisted and not profile.images:  # Or KubeSpawner would insist on a name, where Dibs does not.
            choices["default"] = {"display_name": "Default", "default": True, "kubespawner_override": {}}
        option = without_empties({"choices": choices, "unlisted_choice": unlisted})
        return {"display_name": "Image", **option} if option else None


def _resources(sizes: Sizes) -> Json:
    """Memory is in bytes, which JupyterHub and Kubernetes read alike."""
    whole = {name: int(size) for name, size in sizes.items() if name != "time_limit"}
    gpus = whole.get("gpu", 0) // WHOLE
    return {
        "cpu_guarantee": as_number(whole.get("cpu", 0)),
        "cpu_limit": as_number(whole.get("cpu_limit", whole.get("cpu", 0))),
        "mem_guarantee": whole.get("memory"),
        "mem_limit": whole.get("memory_limit", whole.get("memory")),
        "extra_resource_limits": gpus and {GPU_RESOURCES[0]: str(gpus)},
    }


def _node_selector(profile: Profile, nodes: Sequence[NodeSpec]) -> dict[str, str]:
    if profile.node_type is None:
        return dict(profile.labels)
    is_a_name = any(node.name == profile.node_type and node.node_type is None for node in nodes)
    return {NAME_LABEL if is_a_name else TYPE_LABELS[0]: profile.node_type, **dict(profile.labels)}


def _image(profile: Profile, image: str) -> Json:
    return {"image": image, "image_pull_policy": str(pull_policy_for(image, profile))}


def _choice(profile: Profile, choice: ImageChoice, *, default: bool) -> Json:
    name = html.escape(choice.display_name or choice.key, quote=False)
    overrides = _image(profile, choice.image)
    return without_empties({"display_name": name, "default": default, "kubespawner_override": overrides})


def _unlisted_choice(profile: Profile, free: FreeImage) -> Json:
    return {
        "enabled": True,
        "display_name": "Another image",
        "validation_regex": _anchored(free.pattern),
        "validation_message": html.escape(free.message or f"The whole name must match {free.pattern}"),
        "kubespawner_override": _image(profile, "{value}"),
    }


def _anchored(pattern: str) -> str:
    """KubeSpawner matches only the start of a name. Flags such as (?i) have to stay in front."""
    if re.fullmatch(r"\^[^|]*[^|\\]\$", pattern):
        return pattern
    flags, rest = re.findall(r"\A((?:\(\?[a-zA-Z]+\))*)(.*)", pattern, re.DOTALL)[0]
    return f"{flags}^(?:{rest}{chr(10) if 'x' in flags else ''})$"


def _losses(profile: Profile, sizes: Sizes) -> Iterator[str]:
    has = {
        "pool": profile.pool,
        "gpu_model": profile.gpu_model,
        "time_limit": sizes.get("time_limit", math.inf) < math.inf,
    }
    if lost := list(without_empties(has)):
        yield f"Profile {profile.name} goes without its {listing(lost)}: KubeSpawner has no such setting."
    if profile.dedicated:
        yield f"Profile {profile.name} is dedicated. KubeSpawner keeps others off its node only by its size."
