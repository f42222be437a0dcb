"""Judges a pod that has not started yet: what to tell its owner, and when to give up."""

import re
import time
from typing import NamedTuple

from dibs.backends.kubernetes.attempts.endings import Verdict
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.states import PodState, Waiting
from dibs.core.policy.kubernetes import Kubernetes
from dibs.core.reasons import Reason
from dibs.core.text.units import format_duration

SLOW = 10  # Seconds after which a start is worth a word, and between looks at it from then on.
PULL_PATIENCE = 15  # Long enough for the kubelet's second try.
_PULL_FAILURES = re.compile(r"Image|RegistryUnavailable|SignatureValidationFailed")  # As in ErrImagePull.
_HOPELESS = re.compile(r"NeverPull|InvalidImageName|not found|manifest unknown|denied|unauthorized|forbidden", re.I)
_THROTTLED = re.compile(r"pull QPS exceeded|too ?many ?requests", re.I)  # By the kubelet, or by a registry.


class Judgement(NamedTuple):
    look_again_in: float
    note: Reason | None = None
    verdict: Verdict | None = None


class Start:
    """Its times run from when this server took the attempt on, so no other machine's clock comes into them."""

    def __init__(self, pods: Pods) -> None:
        self._pods, self._began = pods, time.monotonic()
        self._troubled_since: dict[str, float] = {}
        self._is_throttled = False

    async def judge(self, pod: PodState, settings: Kubernetes, *, awaits_peers: bool) -> Judgement:
        waiting, waited = pod.main.state.waiting or Waiting(), time.monotonic() - self._began
        left = settings.start_within - waited
        if _PULL_FAILURES.search(waiting.reason):
            if waiting.reason != "ImagePullBackOff" or _THROTTLED.search(waiting.message):  # It may give no cause.
                self._is_throttled = bool(_THROTTLED.search(waiting.message))
            if not self._is_throttled:
                return self._on_pull(waiting)
        if (refusal := pod.condition("PodScheduled", "False")) and refusal.reason == "Unschedulable":
            said = refusal.message.partition(" preemption:")[0].partition(" no new claims")[0].rstrip(".,")
            note = Reason("unschedulable", f"Kubernetes will not put it on the node that was chosen: {said}.")
            return _allowing(min(left, settings.schedule_within - self._lasted(note.code)), note, withdrawn=True)
        if left > 0 and waited < SLOW and (awaits_peers or not waiting.message):
            return Judgement(min(left, SLOW - waited))
        cause = "the other ranks are not all ready" if awaits_peers else await self._cause(pod, waiting)
        if left > 0:
            return Judgement(min(left, SLOW), Reason("starting", f"It has not started yet: {cause}."))
        message = f"It had not started after {format_duration(settings.start_within)}: {cause}."
        return Judgement(0, verdict=Verdict("not_started", message, withdrawn=True))

    def _on_pull(self, waiting: Waiting) -> Judgement:
        advice = "Check its name and tag. A private one needs the policy's kubernetes.pull_secrets."
        if waiting.reason == "ErrImageNeverPull":
            advice = "Check its name and tag, or have it put on the node."
        said = re.sub(r'^Back-off pulling image "[^"]*": ErrImagePull: ', "", waiting.message).rstrip(".")
        note = Reason("image_pull", f"Its image could not be pulled: {said}. {advice}")
        patience = 0 if _HOPELESS.search(waiting.reason + waiting.message) else PULL_PATIENCE
        return _allowing(patience - self._lasted(note.code), note, withdrawn=False)

    def _lasted(self, code: str) -> float:
        return time.monotonic() - self._troubled_since.setdefault(code, time.monotonic())

    async def _cause(self, pod: PodState, waiting: Waiting) -> str:
        if not pod.spec.node_name:
            return "Kubernetes' scheduler has not come to it"
        if not pod.status.container_statuses:
            return f"the kubelet of {pod.spec.node_name} has not taken it up"
        if waiting.message:
            return waiting.message.rstrip(".")
        events = [event for event in await self._pods.events_of(pod) if event.reason != "Scheduled"]
        return events[-1].message.rstrip(".") if events else "its container is being set up"


def _allowing(seconds: float, note: Reason, *, withdrawn: bool) -> Judgement:
    if seconds > 0:
        return Judgement(seconds, note)
    return Judgement(0, verdict=Verdict(note.code, note.message, withdrawn))
