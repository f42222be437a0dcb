"""What every route is given."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Path, Request

from dibs.core.jobs import JobId
from dibs.core.reasons import Refusal
from dibs.server.engine import Engine


class _Call(NamedTuple):
    engine: Engine
    user: str


async def _call(request: Request) -> _Call:
    return _Call(request.app.state.engine, request.state.user)


def read_job_id(text: str) -> JobId:
    try:
        return JobId.parse(text)
    except ValueError as error:
        raise Refusal("unknown_job", str(error)) from None


async def _job_id(id: Annotated[str, Path(description="12, or 12_3 for a task of an array.")]) -> JobId:
    return read_job_id(id)


Call = Annotated[_Call, Depends(_call)]
Id = Annotated[JobId, Depends(_job_id)]
