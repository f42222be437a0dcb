"""What the form of "Start something" offers, and the request that it comes to once it is filled in."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TypeVar

from dibs.core.resources import RESOURCES
from dibs.web.api import Json, Refused
from dibs.web.command_lines import needs_a_shell, program_in, words_of_arguments, words_of_command
from dibs.web.forms import Typed, refusal_at
from dibs.web.visit import Visit

T = TypeVar("T")

SETTINGS = ("time_limit", "priority", "preempt", "pool", "gpu_model", "after")
OF_A_JOB = ("retries", "array", "nodes")
OF_A_SERVICE = ("replicas", "idle_timeout")


@dataclass(frozen=True)
class Offered:
    """Given the app and the profile that are chosen so far."""

    apps: list[Json]
    app: Json
    profiles: list[Json]
    profile: Json
    limits: Json
    is_service: bool

    @property
    def takes_arguments(self) -> bool:
        return bool(self.app and self.app["command"])

    @property
    def images(self) -> list[Json]:
        return [] if self._has_its_own_image or not self.profile else list(self.profile["images"])

    @property
    def takes_any_image(self) -> bool:
        if self._has_its_own_image:
            return False
        if self.profile and (self.profile["images"] or self.profile["free_image"]):
            return bool(self.profile["free_image"])
        return bool(self.limits["may_override"])

    @property
    def _has_its_own_image(self) -> bool:
        return bool(self.app and self.app["image"])


def label_of(app: Json) -> str:
    return f"{app['name']}@{app['version']}" if app["version"] else str(app["name"])


async def offered_for(visit: Visit, typed: Typed) -> Offered:
    apps, profiles = await visit.api.get("/apps"), await visit.api.get("/profiles")
    app = await visit.api.get("/apps/{}", wanted) if (wanted := typed.text("app")) else None
    label, named = app and label_of(app), typed.text("profile")
    try:
        limits = await visit.api.get("/limits", app=label, profile=named)
    except Refused:  # The dry run says what is wrong with the profile.
        limits = await visit.api.get("/limits", app=label)
    chosen = named if "profile" in typed else limits["profile"]
    profile = next((each for each in profiles if each["name"] == chosen), None)
    return Offered(apps, app, profiles, profile, limits, bool(app and app["listen"]) or "service" in typed)


def request_in(typed: Typed, offered: Offered) -> Json:
    """The body for /jobs or for /services."""
    body: dict[str, Json] = typed.given(
        "app", "profile", *SETTINGS, *(OF_A_SERVICE if offered.is_service else OF_A_JOB)
    )
    if "after" in body:
        body["after"] = body["after"].replace(",", " ").split()
    if "profile" not in body:
        body |= _own_size(typed, offered.limits)
    if image := _image(typed, offered):
        body["image"] = image
    if directory := typed.text("directory"):
        body["directory"] = str(PurePosixPath(offered.limits["home"], re.sub(r"^~(/+|$)", "", directory)))
    if variables := _read(typed, "environment", _variables):
        body["env" if offered.is_service else "environment"] = variables
    if offered.takes_arguments:
        body["command"] = _read(typed, "command", words_of_arguments)
    else:
        in_an_image = bool(image or offered.images or (offered.app and offered.app["image"]))
        body["command"] = _read(typed, "command", lambda line: words_of_command(line, in_an_image=in_an_image))
    if name := typed.text("name") or usual_name(typed, offered):
        body["name"] = name
    return body


def usual_name(typed: Typed, offered: Offered) -> str:
    """Empty where the server's own choice will do. It would call every line that a shell reads "bash"."""
    line = typed.text("command")
    if offered.app:
        return str(offered.app["name"]) if offered.is_service else ""
    if offered.is_service:
        return program_in(line).replace("+", "-").strip(".~") or "service"
    return program_in(line) if needs_a_shell(line) else ""


def _own_size(typed: Typed, limits: Json) -> Json:
    """Naming one figure drops the default profile, whose other figures the form showed as the defaults."""
    own = typed.given(*RESOURCES)
    return {name: limits["default"][name] for name in RESOURCES} | own if own and limits["profile"] else own


def _image(typed: Typed, offered: Offered) -> str | None:
    """The profile's default is not named: a server that runs no images refuses only one that is asked for."""
    if offered.takes_any_image and (own := typed.text("image")):
        return own
    listed = typed.text("listed_image")
    return listed if any(each["name"] == listed for each in offered.images[1:]) else None


def _variables(text: str) -> dict[str, str]:
    found = {}
    for line in filter(None, map(str.strip, text.split("\n"))):
        name, has_value, value = line.removeprefix("export ").partition("=")
        if not has_value:
            raise ValueError(f"{line!r} has no value. Write each on a line of its own, as NAME=VALUE.")
        quoted = re.fullmatch(r"""(["'])(.*)\1""", value)
        found[name.strip()] = quoted[2] if quoted else value
    return found


def _read(typed: Typed, field: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(typed.text(field))
    except ValueError as error:
        raise refusal_at(field, str(error)) from None
