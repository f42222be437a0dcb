"""What every route is given."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Path, Request

from dibs.core.jobs import JobId
from dibs.core.policy.model import Person
from dibs.core.reasons import Refusal
from dibs.server.access import Caller, Site
from dibs.server.engine import Engine
from dibs.server.people import person_named
from dibs.server.policies import Policies
from dibs.server.projects import Projects


class _Call(NamedTuple):
    engine: Engine
    site: Site
    policies: Policies
    projects: Projects
    caller: Caller

    @property
    def user(self) -> str:
        return self.caller.user

    @property
    def person(self) -> Person:
        return person_named(self.engine.state.policy, self.user)


async def _call(request: Request) -> _Call:
    held = request.app.state
    return _Call(held.engine, held.site, held.policies, held.projects, request.state.caller)


def read_job_id(text: str) -> JobId:
    try:
        return JobId.parse(text)
    except ValueError as error:
        raise Refusal("unknown_job", str(error)) from None


async def _job_id(id: Annotated[str, Path(description="12, or 12_3 for a task of an array.")]) -> JobId:
    return read_job_id(id)


Call = Annotated[_Call, Depends(_call)]
Id = Annotated[JobId, Depends(_job_id)]
