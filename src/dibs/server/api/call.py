"""What every route is given, and what several take."""

from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Path, Query, Request
from pydantic import Field

from dibs.core.jobs.ids import JobId
from dibs.core.policy.people import Person
from dibs.core.reasons import Refusal
from dibs.documents.fields import Document
from dibs.documents.policy.fields import Keys
from dibs.server.auth.access import Caller, Site
from dibs.server.policy.applying import Policies
from dibs.server.projects.saving import Projects
from dibs.server.services.visiting import Visits
from dibs.server.writer.loop import Writer


class _Call(NamedTuple):
    writer: Writer
    site: Site
    policies: Policies
    projects: Projects
    visits: Visits
    caller: Caller

    @property
    def user(self) -> str:
        return self.caller.user

    @property
    def person(self) -> Person:
        return self.writer.person(self.user)


async def call_of(request: Request) -> _Call:
    held = request.app.state
    return _Call(held.writer, held.site, held.policies, held.projects, held.visits, request.state.caller)


def asked_server(request: Request, what: str) -> Any:
    """Of the server that the request came to, which may have passed it on."""
    return request.scope["state"].get(what) or getattr(request.app.state, what)


def read_job_id(text: str) -> JobId:
    try:
        return JobId.parse(text)
    except ValueError as error:
        hint = " For a service, use `dibs service`." if text[:1].isalpha() else ""
        raise Refusal("unknown_job", f"{error}{hint}") from None


async def _job_id(id: Annotated[str, Path(description="12, or 12_3 for a task of an array.")]) -> JobId:
    return read_job_id(id)


Call = Annotated[_Call, Depends(call_of)]
Id = Annotated[JobId, Depends(_job_id)]
Owner = Annotated[str | None, Query(description="Needed only where the name alone could mean several.")]


class Recipients(Document):
    people: Keys = Field(min_length=1, description="Such as ['user:bo', 'group:imaging'].")
