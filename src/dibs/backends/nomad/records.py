"""What stands in Nomad for an attempt: its job, and the verdict on whether and where its command may run.

Nomad forgets finished jobs, and may start another allocation of a job by itself. It does neither to a variable. So
the verdict is a variable, written once, and only the allocation that it names is ever told to go.
"""

from http import HTTPStatus
from typing import NamedTuple

from dibs.backends.nomad.api import Api, Json, NomadError
from dibs.backends.nomad.names import SITE_KEY, Names
from dibs.core.jobs.ids import AttemptId
from dibs.core.reasons import Refusal

ENDED = ("complete", "failed", "lost")  # Of an allocation. One that is "unknown" may come back.


class Verdict(NamedTuple):
    """With no allocation it never runs: because of the trouble, or with none because it was told to stop."""

    allocation: str = ""
    code: str = ""
    message: str = ""


class Records:
    def __init__(self, api: Api, names: Names) -> None:
        self._api, self._names = api, names

    async def verdict(self, attempt: AttemptId) -> Verdict | None:
        variable = await self._api.get(f"var/{self._names.verdict(attempt)}")
        return _verdict_in(variable) if variable else None

    async def decide(self, attempt: AttemptId, verdict: Verdict) -> Verdict:
        """Returns the one that was first, from any server."""
        try:
            await self._api.change("PUT", f"var/{self._names.verdict(attempt)}", {"Items": verdict._asdict()}, cas=0)
        except NomadError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            return _verdict_in(self._api.parse(error.body))
        return verdict

    async def register(self, attempt: AttemptId, job: Json) -> None:
        """Unless it is there already."""
        try:
            await self._api.change("PUT", "jobs", {"Job": job, "EnforceIndex": True, "JobModifyIndex": 0})
        except NomadError as error:
            if b"job already exists" not in error.body:
                raise
            if await self._own_job(attempt) is None:
                raise Refusal("name_taken", f"Nomad has a job called {job['ID']} that is not this site's.") from None

    async def allocation(self, allocation_id: str) -> Json | None:
        found: Json | None = await self._api.get(f"allocation/{allocation_id}")
        return found and found | {"Job": None}  # That is most of it.

    async def allocations(self, attempt: AttemptId) -> list[Json]:
        """Oldest first."""
        found = await self._api.get(f"job/{self._names.job(attempt)}/allocations")
        return sorted(found or (), key=lambda each: each["CreateIndex"])

    async def evaluations(self, attempt: AttemptId) -> list[Json]:
        """Newest first."""
        found = await self._api.get(f"job/{self._names.job(attempt)}/evaluations")
        return sorted(found or (), key=lambda each: -each["ModifyIndex"])

    async def signal(self, allocation: Json, task: str, signal: str) -> None:
        path = f"client/allocation/{allocation['ID']}/signal"
        await self._api.change("PUT", path, {"Task": task, "Signal": signal}, node=allocation["NodeID"])

    async def clear_away(self, allocation: Json) -> None:
        """Its node removes its folder, and kills whatever is still in its cgroups."""
        await self._api.change("PUT", f"client/allocation/{allocation['ID']}/gc", node=allocation["NodeID"])

    async def stop_job(self, attempt: AttemptId) -> None:
        if (job := await self._own_job(attempt)) and not job["Stop"]:
            await self._api.change("DELETE", f"job/{job['ID']}")

    async def remove(self, attempt: AttemptId) -> None:
        """A purge takes the job's allocations with it, and their node then ends and removes them."""
        if job := await self._own_job(attempt):
            await self._api.change("DELETE", f"job/{job['ID']}", purge="true")
        await self._api.change("DELETE", f"var/{self._names.verdict(attempt)}")

    async def _own_job(self, attempt: AttemptId) -> Json | None:
        job: Json | None = await self._api.get(f"job/{self._names.job(attempt)}")
        return job if job and (job["Meta"] or {}).get(SITE_KEY) == self._names.site else None


def has_ended(allocation: Json) -> bool:
    return allocation["ClientStatus"] in ENDED


def _verdict_in(variable: Json) -> Verdict:
    return Verdict(*(variable["Items"].get(name, "") for name in Verdict._fields))
