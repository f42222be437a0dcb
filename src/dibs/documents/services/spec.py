"""What is asked of a service: by flags, in its own file, or as a step of a project. The keys are the same in each."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dibs.core.admission.requests import Choice
from dibs.core.events import Changes
from dibs.core.reasons import listing, suggestion_among
from dibs.core.services.model import MOST_REPLICAS, TieBreak
from dibs.documents import fields
from dibs.documents.fields import Document, list_of, one_of, read_by, tidy_key, whole_number
from dibs.documents.jobs.spec import ChoiceDocument, Directory, Passable, Variables
from dibs.documents.policy.fields import CommandLine, Weight, parse_number
from dibs.documents.problems import Problem
from dibs.documents.runnable import Runnable, ShortName, name_after_file
from dibs.documents.yaml.reading import YamlFile

MOST_SIDECARS = 8
MOST_COST = 10**9
SHORTEST_INTERVAL = 0.1

Asked = dict[str, Any]  # The keys that were given, as JSON in the core's units.


def _parse_busy_share(text: str) -> float:
    share = parse_number(text, "a share", "0.8 or 80%")
    if not 0 < share < 1:
        raise ValueError(f"{text!r} must be above 0 and below 1, as in 0.8 or 80%: a pool grows only past its share.")
    return float(share)


def _parse_path(text: str) -> str:
    if not re.fullmatch(r"/[!-~]{0,500}", text.strip()):
        raise ValueError(f"{text!r} is not the path of a URL. Write it like /healthz.")
    return text.strip()


def _parse_sidecar_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name := text.strip().lower()):
        raise ValueError(f"{text!r} cannot name a side-car. Use up to 40 letters, digits and -.")
    return name


def _parse_cost(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,10}", text.strip()) or abs(int(text)) > MOST_COST:
        raise ValueError(f"{text!r} is not a whole number from -{MOST_COST} to {MOST_COST}.")
    return int(text)


def _not_too_often(seconds: float) -> float:
    if seconds < SHORTEST_INTERVAL:
        raise ValueError(f"It must be at least {SHORTEST_INTERVAL}s.")
    return seconds


def _assignments(value: object) -> object:
    """`[A=1, B=2]` will do for `{A: 1, B: 2}`."""
    if not isinstance(value, list):
        return value
    if not all(isinstance(item, str) and "=" in item for item in value):
        raise ValueError("Each variable needs a value. Write it like NAME=VALUE.")
    return dict(item.split("=", 1) for item in value)


Count = Annotated[int, whole_number(0, MOST_REPLICAS)]
Cost = Annotated[int, read_by(_parse_cost, int)]
Demand = Annotated[float, read_by(lambda text: float(parse_number(text, "a demand", "0, 12 or 2.5")))]
SidecarName = Annotated[str, read_by(_parse_sidecar_name, str)]


class SidecarEntry(Document):
    command: CommandLine | None = None
    cpu: fields.Cpu | None = None
    memory: fields.Memory | None = None


def _command_alone(value: object) -> object:
    return {"command": value} if isinstance(value, str | list) else value


class ScalingOptions(Document):
    """These change without restarting anyone."""

    replicas: Count | None = None
    tie_break: Annotated[TieBreak, one_of(TieBreak)] | None = None
    min_replicas: Count | None = None
    max_replicas: Count | None = Field(None, description="Turns autoscaling on.")
    per_replica: Weight | None = Field(None, description="How much of the pushed demand one replica serves.")
    busy_share: Annotated[float, read_by(_parse_busy_share)] | None = None
    cooldown: fields.DurationOrZero | None = None
    idle_timeout: fields.TimeLimit = Field(None, description="Such as '2h', or 'none'.")


class ServiceOptions(ScalingOptions):
    env: Annotated[Variables, BeforeValidator(_assignments)] | None = None
    sidecars: dict[SidecarName, Annotated[SidecarEntry, BeforeValidator(_command_alone)]] | None = Field(
        None, max_length=MOST_SIDECARS
    )
    listen: fields.ListenName = Field(None, description="'socket' or 'port' makes it reachable through the proxy.")
    health_command: CommandLine | None = None
    health_path: Annotated[str, read_by(_parse_path, str)] | None = None
    health_interval: Annotated[fields.Duration, AfterValidator(_not_too_often)] | None = None
    health_timeout: Annotated[fields.Duration, AfterValidator(_not_too_often)] | None = None
    health_failures: Annotated[int, whole_number(1, 1000)] | None = None
    health_start: fields.DurationOrZero | None = Field(None, description="How long it may take to pass a first time.")

    def options(self) -> Asked:
        given = {key: value for key, value in self.given().items() if key in ServiceOptions.model_fields}
        return dict(json.loads(json.dumps(given, default=Document.given)))


def asked_of(choice: Choice, changes: Changes, command: Sequence[str], options: Mapping[str, Any]) -> Asked:
    chosen = {key: value for key, value in (*choice._asdict().items(), ("command", list(command))) if value}
    return {key: value for key, value in {**chosen, **changes, **options}.items() if key != "name"}


class Urgency(Document):
    deadline: fields.DurationOrZero | None = Field(None, description="How long until busy work is interrupted.")
    force: fields.Truth = Field(False, description="Interrupt at once.")

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.force and self.deadline:
            raise ValueError("--force interrupts at once, and --deadline later. Choose one.")
        return self

    @property
    def interrupts_in(self) -> float | None:
        return 0 if self.force else self.deadline


def _settable(text: str) -> str:
    """A key, or one variable or side-car, as in env.MODE."""
    key, dot, within = text.strip().lstrip("-").partition(".")
    known = [key for key in ChoiceDocument.model_fields | ServiceOptions.model_fields if key not in ("name", "retries")]
    key = "sidecars" if tidy_key(key) == "sidecar" else tidy_key(key)
    if key not in known or (dot and key not in ("env", "sidecars")):
        raise ValueError(f"A service has no {text!r} to unset. {suggestion_among(key, known, 'settings')}")
    return key + dot + (within.lower() if key == "sidecars" else within)


class ServiceChange(ChoiceDocument, ServiceOptions, Urgency):
    command: list[Passable] = Field(default_factory=list, description="For an app with a command, more arguments.")
    directory: Directory | None = Field(None, description="Default: as before, or else your home.")
    environment: Variables | None = Field(None, description="Unlike `env`, a change here restarts nobody by itself.")
    after: fields.JobIds = Field((), description="Jobs that must succeed before new replicas start.")
    unset: Annotated[tuple[str, ...], list_of(_settable)] = Field(
        (), description="Keys to drop, or env.NAME or sidecars.NAME."
    )
    restart: fields.Truth = Field(False, description="Roll the replicas over even if nothing has changed.")

    @model_validator(mode="after")
    def _sets_or_unsets(self) -> Self:
        if both := [key for key in self.unset if key in self.model_fields_set - {"env", "sidecars"}]:
            raise ValueError(f"It both sets and unsets {listing(both)}. Choose one.")
        return self

    def asked(self) -> Asked:
        return asked_of(self.choice(), self.changes(), self.command, self.options())


class ServiceSpec(ServiceChange):
    name: ShortName


class ServiceFile(Runnable, ServiceOptions):
    directory: Passable | None = None

    def directory_from(self, here: PurePosixPath, home: PurePosixPath) -> str | None:
        if not self.directory:
            return None
        written = PurePosixPath(self.directory)
        return str(home.joinpath(*written.parts[1:]) if written.parts[:1] == ("~",) else here / written)

    def asked(self) -> Asked:
        return asked_of(self.choice(), self.overrides(), self.words(), self.options())


def read_service(text: str, file_name: str) -> tuple[str, ServiceFile]:
    """With no name of its own, it is called after its file."""
    file = YamlFile(text, file_name)
    document = file.read_as(ServiceFile)
    if not (name := document.name or name_after_file(file_name)):
        raise file.refusal_of([Problem(("name",), "The service needs a name, as in: name: workers")])
    return name, document
