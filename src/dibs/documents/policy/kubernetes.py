"""The policy's `kubernetes` section."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from dibs.core.policy.kubernetes import Account, Kubernetes, Toleration, Volume
from dibs.core.reasons import listing
from dibs.documents.fields import Document, Duration, Image, Name, Truth, list_of, one_of, read_by, whole_number
from dibs.documents.policy.fields import Pull, spelt_as_one_of

SOURCES = ("claim", "nfs", "host_path", "config_map", "secret", "empty")


def _matching(pattern: str, what: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(f"{text!r} is not {what}.")
        return text.strip()

    return parse


def _parse_path(text: str) -> str:
    if not re.fullmatch(r"/[^/\0][^\0]*", text) or ".." in text.split("/"):
        raise ValueError(f"{text!r} is not the full path of a folder. Write it like /data, with no '..'.")
    return posixpath.normpath(text)


_parse_object = _matching(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", "a name of lower-case letters, digits, - and .")
_parse_label = _matching(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "a name of lower-case letters, digits and -")
_parse_effect = spelt_as_one_of("NoSchedule", "PreferNoSchedule", "NoExecute")
_parse_export = _matching(r"\S+:/\S*", "an export. Write it like files.lab:/export/home")
_parse_sub_path = _matching(r"(?!/|(.*/)?\.\.(/|$)).+", "a path inside the volume. Write it like lab/data")

ObjectName = Annotated[str, read_by(_parse_object, str)]
FolderPath = Annotated[str, read_by(_parse_path, str)]
Id = Annotated[int, whole_number(0, 2**31 - 1)]


class Medium(StrEnum):
    DISK = "disk"
    MEMORY = "memory"


class VolumeSection(Document):
    path: FolderPath
    read_only: Truth = False
    sub_path: Annotated[str, read_by(_parse_sub_path, str)] | None = None
    claim: ObjectName | None = None
    nfs: Annotated[str, read_by(_parse_export, str)] | None = None
    host_path: FolderPath | None = None
    config_map: ObjectName | None = None
    secret: ObjectName | None = None
    empty: Annotated[Medium, one_of(Medium)] | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if len(self.model_fields_set & set(SOURCES)) != 1:
            raise ValueError(f"A volume needs exactly one of {listing(SOURCES, word='or')}.")
        return self


class TolerationSection(Document):
    key: Name
    value: Name | None = None
    effect: Annotated[str, read_by(_parse_effect, str)] | None = None


class AccountSection(Document):
    uid: Id
    gid: Id | None = None
    groups: list[Id] = Field(default_factory=list)

    def account(self) -> Account:
        return Account(self.uid, self.uid if self.gid is None else self.gid, tuple(self.groups))


class KubernetesSection(Document):
    image: Image | None = None
    pull_policy: Pull | None = None
    pull_secrets: Annotated[tuple[str, ...], list_of(_parse_object)] = ()
    volumes: dict[Annotated[str, read_by(_parse_label, str)], VolumeSection] = Field(default_factory=dict)
    tolerations: list[TolerationSection] = Field(default_factory=list)
    service_account: ObjectName | None = None
    mount_token: Truth | None = None
    runtime_class: ObjectName | None = None
    priority_class: ObjectName | None = None
    users: dict[Name, AccountSection] = Field(default_factory=dict)
    default_user: AccountSection | None = None
    placeholder_image: Image | None = None
    schedule_within: Duration | None = None
    start_within: Duration | None = None

    @model_validator(mode="after")
    def _only_root_is_root(self) -> Self:
        for name, account in [*self.users.items(), ("default_user", self.default_user)]:
            if account is not None and account.uid == 0 and name != "root":
                raise ValueError(f"{name} has uid 0, which only root may have. Give another.")
        return self

    @model_validator(mode="after")
    def _each_path_once(self) -> Self:
        paths = Counter(volume.path for volume in self.volumes.values())
        if repeated := next((path for path in paths if paths[path] > 1), None):
            raise ValueError(f"Two volumes have the path {repeated}. Give each its own.")
        return self

    def settings(self) -> Kubernetes:
        parts: dict[str, Any] = {
            "volumes": {name: Volume(**section.given()) for name, section in self.volumes.items()},
            "tolerations": tuple(Toleration(**section.given()) for section in self.tolerations),
            "users": {name: section.account() for name, section in self.users.items()},
        }
        if self.default_user is not None:
            parts["default_user"] = self.default_user.account()
        return Kubernetes(**self.given() | parts)
