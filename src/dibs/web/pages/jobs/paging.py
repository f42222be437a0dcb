"""A page of jobs or tasks. It is fixed by an id, so new jobs do not move it."""

from typing import NamedTuple

from dibs.web.api import Json
from dibs.web.visit import Visit


class JobPage(NamedTuple):
    jobs: list[Json]
    previous: str | None
    next: str | None


NO_JOBS = JobPage([], None, None)


async def page_of(visit: Visit, route: str, array: str | None = None, *, size: int, **wanted: object) -> JobPage:
    """Jobs run from the newest down, and the tasks of an array from the first up."""
    onward, back = ("after", "before") if array else ("before", "after")

    async def fetch(way: str, start: str | None) -> list[Json]:
        """Nearest first."""
        found = await visit.api.get(route, array, limit=size + 1, **{way: start}, **wanted)
        return list(reversed(found) if way == "after" else found)

    def link(way: str, job: Json) -> str:
        return visit.here_with(**{onward: None, back: None, way: job["id"]})

    if (start := visit.query.text(back)) and len(found := await fetch(back, start)) > size:
        jobs = found[:size][::-1]
        return JobPage(jobs, link(back, jobs[0]), link(onward, jobs[-1]))
    start = visit.query.text(onward)
    found = await fetch(onward, start or array)
    previous = (link(back, found[0]) if found else visit.here_with(**{onward: None})) if start else None
    return JobPage(found[:size], previous, link(onward, found[size - 1]) if len(found) > size else None)
