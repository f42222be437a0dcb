"""Takes an attempt from its order to its verdict. Until then its command cannot have run."""

import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

from dibs.backends.contract import Tenancy, Work
from dibs.backends.engines.kept_logs import KeptLogs
from dibs.backends.engines.programs import check_program
from dibs.backends.nomad import endings, script
from dibs.backends.nomad.api import Api, Json, NomadError
from dibs.backends.nomad.cluster import Cluster
from dibs.backends.nomad.job_spec import JobSpec
from dibs.backends.nomad.names import MAIN, Names
from dibs.backends.nomad.notes import Notes
from dibs.backends.nomad.output import Files
from dibs.backends.nomad.records import Records, Verdict, has_ended
from dibs.core.events import AttemptNoted, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.reasons import Reason, Refusal
from dibs.core.text.units import format_duration

SLOW = 5.0  # A start that takes less is not remarked on.


class Context(NamedTuple):
    """What all of a back end's attempts share."""

    tenancy: Tenancy
    api: Api
    records: Records
    cluster: Cluster
    logs: KeptLogs
    report: Callable[[Report], None]


class Start:
    def __init__(self, context: Context, attempt: AttemptId, work: Work) -> None:
        self._context, self._records, self._cluster = context, context.records, context.cluster
        self._attempt, self._work = attempt, work
        self._registered = False
        self._began: float | None = None
        self._noted: Reason | None = None
        self.allocation: Json | None = None

    @property
    def is_slow(self) -> bool:
        return self._waited > SLOW

    async def advance(self) -> Verdict | None:
        """What the verdict should be, once that is clear."""
        try:
            await self._register()
        except Refusal as refusal:
            code = refusal.reason.code
            return Verdict(code="start_failed" if code == "invalid" else code, message=refusal.reason.message)
        except NomadError as error:
            if error.status in (None, HTTPStatus.TOO_MANY_REQUESTS):
                raise
            return self._wait_on(Reason("rejected", f"Nomad has not taken its job. {error}"))
        self.allocation = allocation = next(iter(await self._records.allocations(self._attempt)), None)
        if allocation is None:
            evaluations = await self._records.evaluations(self._attempt) if self.is_slow or self._is_overdue else []
            return self._wait_on(endings.why_unplaced(self._work.node, evaluations))
        if has_ended(allocation) or allocation["DesiredStatus"] != "run":
            return endings.failure_to_start(allocation, self._work.user, await self._last_words(allocation))
        states = [each["State"] for each in (allocation["TaskStates"] or {}).values()]
        if states.count("running") <= len(self._work.sidecars):
            return self._wait_on(endings.why_slow(allocation))
        if late := await self._rank_not_placed():
            return self._wait_on(Reason("starting", f"It is ready, and waits for {late.job} of its gang."))
        return Verdict(allocation["ID"])

    def announce_running(self) -> None:
        if self._noted is not None:
            self._context.report(
                AttemptNoted(*self._attempt, Reason("running", f"It is running on {self._work.node}."))
            )

    @property
    def _waited(self) -> float:
        return 0 if self._began is None else time.monotonic() - self._began

    @property
    def _is_overdue(self) -> bool:
        return self._waited > self._cluster.policy.nomad.start_within

    async def _register(self) -> None:
        if (node := self._cluster.named.get(self._work.node)) is None:
            raise Refusal("node_lost", f"{self._work.node} has left the Nomad cluster.")
        if not self._registered:
            if any(index >= len(node.devices) for index in self._work.amount.device_indexes):
                raise Refusal("blocked", f"{node.name} no longer has the GPUs that it was given.")
            check_program(self._work.program, script.quote)
            tenancy = self._context.tenancy
            spec = JobSpec(self._attempt, self._work, node, self._cluster.policy, tenancy.owner)
            await self._records.register(self._attempt, spec.document(Names(tenancy.site)))
            self._registered, self._began = True, time.monotonic()
            self._cluster.jobs.add(self._attempt)

    def _wait_on(self, reason: Reason) -> Verdict | None:
        self._began = self._began or time.monotonic()
        if self.is_slow and reason != self._noted:
            self._noted = reason
            self._context.report(AttemptNoted(*self._attempt, reason))
        if self._is_overdue:
            limit = format_duration(self._cluster.policy.nomad.start_within)
            return Verdict(code="not_started", message=f"It had not started after {limit}. {reason.message}")
        return None

    async def _rank_not_placed(self) -> AttemptId | None:
        for peer, node, _ in self._work.gang:
            if peer == self._attempt or node not in self._cluster.named:
                continue
            live = self._cluster.ours.get(peer, ())
            if not any((each["ClientStatus"], each["DesiredStatus"]) == ("running", "run") for each in live):
                verdict = await self._records.verdict(peer)  # It may have run and ended already.
                if not (verdict and verdict.allocation):
                    return peer
        return None

    async def _last_words(self, allocation: Json) -> Notes:
        notes = Notes(MAIN)
        with suppress(NomadError):
            if self._cluster.can_reach(allocation["NodeID"]) and (
                files := await Files.of(self._context.api, allocation)
            ):
                await notes.pull(files)
        return notes
