"""The policy's `housekeeping` section."""

from dataclasses import replace
from typing import Annotated

from dibs.core.policy.housekeeping import Chore
from dibs.documents import fields
from dibs.documents.fields import Document, whole_number
from dibs.documents.policy.fields import CommandLine, Interval, Key


class ChoreSection(Document):
    every: Interval
    command: CommandLine
    user: Key | None = None
    cpu: fields.Cpu | None = None
    memory: fields.Memory | None = None
    slots: Annotated[int, whole_number(0, 1_000_000)] | None = None
    time_limit: fields.Duration | None = None

    def chore(self) -> Chore:
        return replace(Chore(**self.given()), command=tuple(self.command))
