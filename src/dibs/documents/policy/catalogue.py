"""Apps and profiles, as they are written in a policy."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dibs.core.policy.apps import version_order
from dibs.core.policy.model import App, FreeImage, ImageChoice, Profile
from dibs.core.policy.people import EVERYONE
from dibs.documents.fields import Document, Image, ListenName, Name, TimeLimit, Truth
from dibs.documents.jobs.spec import Variables
from dibs.documents.policy.amounts import Needs
from dibs.documents.policy.fields import (
    CommandLine,
    Key,
    Keys,
    Margin,
    NodeLabels,
    Pattern,
    Pull,
    ShareCount,
    Subjects,
    Text,
)
from dibs.documents.policy.patterns import matcher_of


class ForSome(Document):
    audience: Subjects = Field((EVERYONE,), alias="for")


class AppVersion(ForSome):
    version: Key = ""
    description: Text = ""
    command: CommandLine | None = None
    image: Image | None = None
    resources: Needs = Needs()
    listen: ListenName = None
    idle_timeout: TimeLimit = None
    pools: Keys = ()
    fallback: Truth = True

    def app(self, name: str) -> App:
        needs, command = self.resources, tuple(self.command or ())
        rest = needs.sizes(), needs.gpu_model, self.audience, self.listen, self.idle_timeout
        return App(name, self.version, self.description, command, self.image, *rest, self.pools, self.fallback)


def _no_at_sign(name: str) -> str:
    if "@" in name:
        raise ValueError("An app's name cannot have an @. Give the version under `version`.")
    return name


def _each_version_once(versions: list[AppVersion]) -> list[AppVersion]:
    if not versions or len({version_order(each.version) for each in versions}) < len(versions):
        raise ValueError("An app needs one or more entries, each with a version of its own.")
    return sorted(versions, key=lambda each: version_order(each.version), reverse=True)


AppName = Annotated[Key, AfterValidator(_no_at_sign)]
AppVersions = Annotated[
    list[AppVersion],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    AfterValidator(_each_version_once),
]


class ImageEntry(ForSome):
    image: Image
    display_name: Text = ""
    default: Truth = False


class FreeImageEntry(ForSome):
    pattern: Pattern = ".+"
    message: Text = ""


def _text_is(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class ProfileSection(ForSome):
    display_name: Name = ""
    description: Text = ""
    default: Truth = False
    node_type: Key | None = None
    share: ShareCount | None = None
    margin: Margin | None = None
    dedicated: Truth = False
    resources: Needs = Needs()
    pool: Key | None = None
    labels: NodeLabels = ()
    image: Image | None = None
    images: dict[Key, Annotated[ImageEntry, _text_is("image")]] = Field(default_factory=dict)
    free_image: FreeImageEntry | None = None
    pull_policy: Pull | None = None
    environment: Variables = Field(default_factory=dict)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.share and not self.node_type:
            raise ValueError("A share has to be of something. Add node_type; `dibs nodes` shows the types.")
        if self.dedicated and self.share not in (None, 1):
            raise ValueError("A dedicated profile has the whole node. Leave out share.")
        if self.dedicated and not self.node_type and not (self.resources.cpu and self.resources.memory):
            raise ValueError("A dedicated profile needs a size. Add node_type, or resources with cpu and memory.")
        if self.margin is not None and self._count is None:
            raise ValueError("A margin is taken off a share, and this has none. Add share, or leave out margin.")
        if self.image and self.images:
            raise ValueError("It has both image and images. Move the one into the other.")
        if sum(each.default for each in self.images.values()) > 1:
            raise ValueError("More than one of its images is the default. Keep one.")
        return self

    @property
    def _count(self) -> int | None:
        fills_its_node = self.dedicated and not (self.resources.cpu and self.resources.memory)
        return self.share or (1 if fills_its_node else None)

    def profile(self, name: str) -> Profile:
        entries = {"default": ImageEntry.model_validate({"image": self.image})} if self.image else self.images
        free, needs = self.free_image, self.resources
        as_written = {key: value for key, value in self.given().items() if key not in ("image", "resources")}
        worked_out: dict[str, Any] = {
            "share": self._count,
            # A GPU model by itself means one GPU, but a share has its own number of them.
            "resources": {key: size for key, size in needs.sizes().items() if key in needs.given() or not self._count},
            "gpu_model": needs.gpu_model,
            "images": tuple(ImageChoice(key, **each.given()) for key, each in entries.items()),
            "free_image": free and FreeImage(matcher_of(free.pattern), **free.given()),
        }
        return Profile(name, **as_written | worked_out)
