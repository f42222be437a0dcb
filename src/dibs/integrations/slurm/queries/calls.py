"""The routes that only Slurm's commands need."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from dibs.client import Client
from dibs.client.calls import PAGE, Json
from dibs.client.jobs import IDS_AT_ONCE


class Queries(Client):
    """No `ids` means any job, and no `users` anyone."""

    @cached_property
    def me(self) -> Json:
        return self._object("GET", "/me")

    def unfinished(self, ids: Sequence[str], users: Sequence[str]) -> Iterator[Json]:
        for some in _in_groups(ids) or [()]:
            query: Json = {"id": some, "user": users}
            while len(page := self._page("unfinished", query)) >= PAGE:
                yield from page
                query["after"] = page[-1]["id"]
            yield from page

    def finished(self, ids: Sequence[str], users: Sequence[str], since: float, until: float | None) -> Iterator[Json]:
        for some in _in_groups(ids) or [()]:
            query: Json = {"id": some, "user": users, "since": since, "until": until}
            while len(page := self._page("finished", query)) >= PAGE:
                yield from page
                query |= {"since": page[-1]["finished"], "after": page[-1]["id"]}
            yield from page

    def cancel_each(self, ids: Sequence[str]) -> Iterator[Json]:
        for some in _in_groups(ids):
            yield from self._connection.request("POST", "/jobs/cancel", body={"ids": some}).json()

    def _page(self, kind: str, query: Mapping[str, object]) -> list[Json]:
        return list(self._connection.request("GET", f"/internal/tasks/{kind}", query={**query, "limit": PAGE}).json())


def _in_groups(ids: Sequence[str]) -> list[Sequence[str]]:
    return [ids[start : start + IDS_AT_ONCE] for start in range(0, len(ids), IDS_AT_ONCE)]
