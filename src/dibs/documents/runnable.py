"""Something to run, as it is written in a file: a step of a project, or a service."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dibs.core.events import Changes
from dibs.core.reasons import listing
from dibs.documents.jobs.spec import ChoiceDocument, Passable, ResourcesDocument
from dibs.documents.policy.fields import CommandLine, Key, split_command


def _fit_for_a_path(name: str) -> str:
    if "/" in name or not name.strip(".") or len(name) > 80:
        raise ValueError(f"{name!r} cannot be a name here. Use at most 80 characters, and no /.")
    return name


ShortName = Annotated[Key, AfterValidator(_fit_for_a_path)]


def name_after_file(file_name: str) -> str:
    """Empty if the file's name would not do."""
    name = re.sub(r"\.(ya?ml|json)$", "", file_name, flags=re.IGNORECASE)
    return name if re.fullmatch(r"\w[\w.-]{0,79}", name) and file_name != "stdin" else ""


class Runnable(ChoiceDocument):
    name: ShortName | None = None
    command: CommandLine | None = None
    args: Annotated[list[Passable], BeforeValidator(split_command)] = Field(default_factory=list)
    resources: ResourcesDocument = ResourcesDocument.model_construct()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.app or self.command):
            raise ValueError("It needs an app or a command.")
        if twice := [name for name in self.resources.changes() if name in self.changes()]:
            raise ValueError(f"{listing(twice)} is given both under resources and beside it. Keep one.")
        return self

    def overrides(self) -> Changes:
        overrides = self.changes() | self.resources.changes()
        overrides.pop("name", None)
        return overrides

    def words(self) -> tuple[str, ...]:
        return *(self.command or ()), *self.args
