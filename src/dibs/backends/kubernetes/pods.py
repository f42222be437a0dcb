"""The site's own pods: the latest that is known of each, and all that is ever done to one."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus

import msgspec

from dibs.backends.kubernetes import names
from dibs.backends.kubernetes.connection.api import Api, Json, Refused, Unavailable
from dibs.backends.kubernetes.states import PodState, read_state
from dibs.core.jobs.ids import AttemptId, JobId


class Event(msgspec.Struct, rename="camel"):
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None


class _Events(msgspec.Struct):
    items: list[Event]


class Pods:
    def __init__(self, api: Api, site: str, namespace: str, on_change: Callable[[AttemptId, PodState], None]) -> None:
        self.api, self.site, self.namespace, self._on_change = api, site, namespace, on_change
        self.root = f"/api/v1/namespaces/{namespace}"
        self.known: dict[AttemptId, PodState] = {}
        self._learnt_at: dict[AttemptId, float] = {}

    def is_of_the_site(self, pod: PodState) -> bool:
        return pod.metadata.namespace == self.namespace and pod.metadata.labels.get(names.SITE) == self.site

    def is_placeholder(self, pod: PodState) -> bool:
        return self.is_of_the_site(pod) and names.PLACEHOLDER in pod.metadata.labels

    def attempt_of(self, pod: PodState) -> AttemptId | None:
        """None unless its labels and its name all say that it is ours."""
        if self.is_of_the_site(pod):
            with suppress(KeyError, ValueError):
                labels = pod.metadata.labels
                attempt = AttemptId(JobId.parse(labels[names.JOB]), int(labels[names.ATTEMPT]))
                return attempt if pod.metadata.name == names.pod_name(self.site, attempt) else None
        return None

    def remember(self, attempt: AttemptId, pod: PodState) -> None:
        """Answers and the watch race each other."""
        if attempt not in self.known or self.known[attempt].version < pod.version:
            self._take(attempt, pod)

    def forget(self, attempt: AttemptId, uid: str) -> None:
        if attempt in self.known and self.known[attempt].metadata.uid == uid:
            del self._learnt_at[attempt]
            self._on_change(attempt, self.known.pop(attempt))

    def replace(self, listed: Mapping[AttemptId, PodState], version: int, asked_at: float) -> None:
        """A list outranks all that was learnt before it was asked for, even if a restore has set versions back."""
        for attempt, pod in list(self.known.items()):
            if self._learnt_at[attempt] < asked_at or pod.version <= version:
                if attempt not in listed:
                    self.forget(attempt, pod.metadata.uid)
                elif listed[attempt] != pod:
                    self._take(attempt, listed[attempt])
        for attempt, pod in listed.items():
            self.remember(attempt, pod)

    def path_of(self, attempt: AttemptId) -> str:
        return f"{self.root}/pods/{names.pod_name(self.site, attempt)}"

    async def look_up(self, attempt: AttemptId) -> PodState | None:
        try:
            pod = read_state(await self.api.get(self.path_of(attempt)))
        except Refused as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise
        if self.attempt_of(pod) != attempt:
            return None
        self.remember(attempt, pod)
        return pod

    async def create(self, attempt: AttemptId, manifest: Json) -> None:
        """Raises Refused only if we have no such pod: an earlier try, or another server, may have made it."""
        try:
            self.remember(attempt, read_state(await self.api.create(f"{self.root}/pods", manifest)))
        except Refused:
            if await self.look_up(attempt) is None:
                raise

    async def annotate(self, attempt: AttemptId, key: str, value: str) -> None:
        if pod := self.known.get(attempt):
            await self._change(attempt, "PATCH", {"metadata": {"uid": pod.metadata.uid, "annotations": {key: value}}})

    async def delete(self, attempt: AttemptId, grace: int) -> None:
        """Its containers are stopped, but its finalizer keeps the object."""
        if pod := self.known.get(attempt):
            options = {"gracePeriodSeconds": grace, "preconditions": {"uid": pod.metadata.uid}}
            await self._change(attempt, "DELETE", options)

    async def remove(self, attempt: AttemptId) -> None:
        if pod := self.known.get(attempt) or await self.look_up(attempt):
            await self.delete(attempt, grace=0)
            metadata = {"uid": pod.metadata.uid, "$deleteFromPrimitiveList/finalizers": [names.FINALIZER]}
            await self._change(attempt, "PATCH", {"metadata": metadata})

    async def events_of(self, pod: PodState) -> list[Event]:
        """Oldest first. They only add detail, so none is no error."""
        with suppress(Refused, Unavailable):
            query = {"fieldSelector": f"involvedObject.uid={pod.metadata.uid}"}
            events = msgspec.json.decode(await self.api.get(f"{self.root}/events", query), type=_Events).items
            return sorted(events, key=lambda event: event.last_timestamp or "")
        return []

    def _take(self, attempt: AttemptId, pod: PodState) -> None:
        self.known[attempt], self._learnt_at[attempt] = pod, time.monotonic()
        self._on_change(attempt, pod)

    async def _change(self, attempt: AttemptId, method: str, body: Json) -> None:
        if (before := self.known.get(attempt)) is None:
            return
        try:
            after = read_state(await self.api.change(method, self.path_of(attempt), body))
        except Refused:
            if await self.look_up(attempt) is not None:
                raise
            self.forget(attempt, before.metadata.uid)
        else:
            if attempt in self.known:
                self.remember(attempt, after)
