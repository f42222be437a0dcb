"""Takes one attempt from its order to its exit. Each look starts from the pod, so any server can carry on."""

import asyncio
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path
from time import monotonic

from dibs.backends.contract import Work
from dibs.backends.engines.kept_logs import KeptLogs
from dibs.backends.engines.redacting import redacted_report
from dibs.backends.kubernetes import manifests, names
from dibs.backends.kubernetes.attempts import endings
from dibs.backends.kubernetes.attempts.endings import MAIN_ENDED, STOPPED, Verdict
from dibs.backends.kubernetes.attempts.following import Follower
from dibs.backends.kubernetes.attempts.gangs import NUDGE_EVERY, Gate
from dibs.backends.kubernetes.attempts.launching import Launcher
from dibs.backends.kubernetes.attempts.starting import SLOW, Start
from dibs.backends.kubernetes.attempts.transcript import Transcript
from dibs.backends.kubernetes.connection.api import RETRY_DELAY, Refused, Unavailable
from dibs.backends.kubernetes.nodes import Nodes
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.states import PodState
from dibs.core.events import AttemptExited, AttemptNoted, Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Policy
from dibs.core.reasons import Reason

ATTACH_PATIENCE = 2

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Context:
    """What all of a back end's attempts share."""

    pods: Pods
    nodes: Nodes
    launcher: Launcher
    policy: Policy
    logs: Path
    report: Callable[[Report], None]
    is_api_away: Callable[[], bool]


class Attempt:
    def __init__(self, context: Context, attempt: AttemptId) -> None:
        self._context, self._pods, self.id = context, context.pods, attempt
        self.work: Work | None = None
        self.exit: AttemptExited | None = None
        self.caught_up = asyncio.Event()  # Its orders have been carried out, as far as they can be just now.
        self._grace: float | None = None  # Once it is to stop.
        self._was_launched, self._start, self._began = False, Start(context.pods), monotonic()
        self._first_sign_of_end: PodState | None = None
        self._gate: Gate | None = None
        self._noted: Reason | None = None
        self._followers: dict[str, Follower] = {}
        self._woken = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    def obey(self, order: Order, work: Work | None) -> None:
        self.work = work or self.work
        if order.wanted is Wanted.STOP:
            self._grace = order.grace
        if self.exit is not None:
            self._report(replace(self.exit, ago=self.exit.ago + monotonic() - self._began))
        else:
            self.caught_up.clear()
            self.wake()

    def wake(self) -> None:
        if pod := self._pods.known.get(self.id):
            self._was_launched = True
            if self._first_sign_of_end is None and (pod.deleted_at or pod.main.state.terminated):
                self._first_sign_of_end = pod
        self._woken.set()

    def abandon(self) -> None:
        self._task.cancel()
        self.caught_up.set()
        for follower in self._followers.values():
            follower.cancel()

    async def _run(self) -> None:
        while True:
            self._woken.clear()
            try:
                outcome = await self._look()
            except Exception as error:
                await self._recover_from(error)
                continue
            if isinstance(outcome, AttemptExited):
                self.exit, self._began = outcome, monotonic()
                self._report(outcome)
                return self.abandon()
            if not self._woken.is_set():
                self.caught_up.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if math.isinf(outcome) else outcome):
                    await self._woken.wait()

    async def _recover_from(self, error: Exception) -> None:
        self.caught_up.set()
        if not isinstance(error, Unavailable | Refused):
            log.error("Job %s could not be looked after on Kubernetes.", self.id.job, exc_info=error)
        if isinstance(error, Refused) or (not self._was_launched and monotonic() - self._began >= SLOW):
            self._note(Reason("engine", f"Kubernetes has not done what was asked, and is being asked again: {error}."))
        await (error.sit_out() if isinstance(error, Unavailable) else asyncio.sleep(5 * RETRY_DELAY))

    async def _look(self) -> AttemptExited | float:
        """Its exit, or how long it can be left alone."""
        if (pod := self._pods.known.get(self.id)) is None:
            return endings.vanished(self.id) if self._was_launched else await self._launch()
        if pod.is_over:
            await asyncio.gather(*(each.finish(self._context.is_api_away) for each in self._followers_of(pod)))
            return endings.ending_of(self.id, pod, self._first_sign_of_end or pod, self.work)
        if await self._has_left(pod.spec.node_name):
            await self._pods.delete(self.id, grace=1)  # In case its kubelet lives on.
            return endings.node_lost(self.id, pod.spec.node_name)
        for follower in self._followers_of(pod):
            follower.follow()
        if verdict := Verdict.on(pod) or self._reason_to_end(pod):
            await self._end(pod, verdict)
        elif pod.main.has_started:
            self._note(self._noted and Reason("running", "It has started."))
        elif pod.deleted_at is None:
            return await self._tend_start(pod)
        return math.inf

    async def _launch(self) -> AttemptExited | float:
        context = self._context
        return await context.launcher.launch(self.id, self.work, context.policy, lambda: self._grace is not None) or 0

    async def _has_left(self, node: str) -> bool:
        """Our list of nodes may only be behind, so the API server has the last word."""
        if node and node not in self._context.nodes.known:
            try:
                await self._pods.api.get(f"/api/v1/nodes/{node}")
            except Refused as error:
                return error.status == HTTPStatus.NOT_FOUND
        return False

    def _reason_to_end(self, pod: PodState) -> Verdict | None:
        if pod.main.state.terminated:  # Unless it has side-cars, the pod is about to finish by itself.
            return MAIN_ENDED if len(pod.status.container_statuses) > 1 else None
        return None if self._grace is None else STOPPED

    async def _end(self, pod: PodState, verdict: Verdict) -> None:
        grace = manifests.whole_seconds(self._context.policy.scheduling.grace if self._grace is None else self._grace)
        if pod.deleted_at is None:
            await self._secure_logs(pod)
            if Verdict.on(pod) is None:
                await self._pods.annotate(self.id, names.VERDICT, verdict.text)
        if pod.deleted_at is None or (self._grace is not None and grace < pod.metadata.deletion_grace_period_seconds):
            await self._pods.delete(self.id, grace)

    async def _secure_logs(self, pod: PodState) -> None:
        """Once a pod is deleted, only a stream that is open already is sure to get its last words."""
        for name, follower in self._followers.items():
            if pod.container(name).state.terminated:
                await follower.finish(self._context.is_api_away)
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(follower.is_attached.wait(), ATTACH_PATIENCE)

    async def _tend_start(self, pod: PodState) -> float:
        if self.work is not None and await self._has_left(self.work.node):
            await self._end(pod, Verdict("node_lost", endings.has_left(self.work.node), withdrawn=True))
            return math.inf
        if self._gate is None and self.work is not None and self.work.gang:
            self._gate = Gate(self._pods, self.id, self.work.gang)
        gate = self._gate if self._gate is not None and self._gate.holds(pod) else None
        judgement = await self._start.judge(pod, self._context.policy.kubernetes, awaits_peers=gate is not None)
        if judgement.verdict is not None:
            await self._end(pod, judgement.verdict)
            return math.inf
        self._note(judgement.note)
        if gate is None:
            return judgement.look_again_in
        await gate.tend(pod)
        return min(judgement.look_again_in, NUDGE_EVERY)

    def _note(self, reason: Reason | None) -> None:
        if reason is not None and reason != self._noted:
            self._noted = reason
            self._report(AttemptNoted(*self.id, reason))

    def _report(self, report: Report) -> None:
        self._context.report(redacted_report(report, self.work))

    def _followers_of(self, pod: PodState) -> list[Follower]:
        sidecars = {names.sidecar_container(each.name): each.name for each in (self.work.sidecars if self.work else ())}
        for name in (names.MAIN, *sidecars):
            if name not in self._followers and pod.container(name).has_started:
                folder = self._context.logs
                kept = KeptLogs(folder).open(self.id, self._context.policy.logs.max_size, sidecars.get(name))
                transcript = Transcript(kept, folder / str(self.id.job) / f"{self.id.attempt}-{name}.place")
                self._followers[name] = Follower(self._pods.api, self._pods.path_of(self.id), name, transcript)
        return list(self._followers.values())
