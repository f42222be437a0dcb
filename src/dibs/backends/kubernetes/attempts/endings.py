"""Reads from a pod how its attempt ended. The pod alone is enough, so any server can."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from dibs.backends.contract import Work
from dibs.backends.engines.endings import KILLED, NEVER_STARTED, TERMINATED
from dibs.backends.kubernetes import names
from dibs.backends.kubernetes.connection.api import Refused
from dibs.backends.kubernetes.programs import SHELL
from dibs.backends.kubernetes.states import PodState, Terminated
from dibs.core.events import AttemptExited
from dibs.core.jobs.ids import AttemptId
from dibs.core.reasons import Reason

LONGEST_CLEARING_UP = timedelta(minutes=1)  # By a kubelet, after a deleted pod has stopped.


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why Dibs itself is deleting a pod. It is written on the pod first, to tell that from an eviction."""

    code: str
    message: str = ""
    withdrawn: bool = False

    @classmethod
    def on(cls, pod: PodState) -> "Verdict | None":
        try:
            return msgspec.json.decode(pod.metadata.annotations[names.VERDICT], type=cls)
        except (KeyError, msgspec.DecodeError):
            return None

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()


STOPPED, MAIN_ENDED = Verdict("stopped"), Verdict("main_ended")


def troubled(attempt: AttemptId, code: str, message: str, *, withdrawn: bool = False, **known: Any) -> AttemptExited:
    known.setdefault("exit_code", None)
    return AttemptExited(*attempt, trouble=Reason(code, message), withdrawn=withdrawn, **known)


def not_created(attempt: AttemptId, error: Refused) -> AttemptExited:
    if "exceeded quota" in str(error) or "status unknown for quota" in str(error):  # The second, while it is new.
        return troubled(attempt, "quota", f"The namespace's ResourceQuota has no room for it: {error}.", withdrawn=True)
    if error.reason == "AlreadyExists":
        message = f"Its pod's name is taken by a pod that is not this site's: {error}. Retry it, for a new name."
        return troubled(attempt, "not_created", message)
    advice = "An administrator should check the policy's kubernetes section and the namespace's rules."
    return troubled(attempt, "not_created", f"Kubernetes refused its pod: {error}. {advice}")


def vanished(attempt: AttemptId) -> AttemptExited:
    return troubled(attempt, "evicted", "Someone took the finalizer off its pod and deleted it, so its end is unknown.")


def node_lost(attempt: AttemptId, node: str) -> AttemptExited:
    return troubled(attempt, "node_lost", has_left(node))


def has_left(node: str) -> str:
    return f"Its node {node} has left the cluster."


def ending_of(attempt: AttemptId, pod: PodState, first: PodState, work: Work | None) -> AttemptExited:
    """`first` is the pod as this server first saw it either deleted or with its command ended."""
    verdict, ended = Verdict.on(pod), pod.main.state.terminated
    ended = None if ended is None or ended.is_unknown else ended
    if ended is not None and (verdict == MAIN_ENDED or (not pod.status.reason and _ended_by_itself(first, ended))):
        return _exit(attempt, ended, work)
    if verdict == STOPPED:
        if ended is not None:
            return _exit(attempt, ended, work, interrupted=True)
        problem = "Kubernetes has lost its container" if pod.main.has_started else NEVER_STARTED
        return AttemptExited(*attempt, None, interrupted=True, problem=problem)
    disruption = pod.condition("DisruptionTarget", "True")
    if pod.spec.node_name and disruption and disruption.reason == "DeletionByPodGC":
        return node_lost(attempt, pod.spec.node_name)

    # A command that is asked to stop may well exit with 0, but it has not succeeded.
    known: dict[str, Any] = {"exit_code": ended.exit_code or None, "ago": _ago(ended)} if ended else {}
    never_ran = not pod.main.has_started
    if verdict is not None and verdict.message:
        return troubled(attempt, verdict.code, verdict.message, withdrawn=verdict.withdrawn and never_ran, **known)
    said = (pod.status.message or (disruption.message if disruption else "")).strip().rstrip(".")
    if never_ran and pod.status.reason:
        return troubled(attempt, "rejected", f"The kubelet of {pod.spec.node_name} said: {said}.", withdrawn=True)
    if never_ran and not (disruption or pod.deleted_at) and (failure := _failed_init_container(pod)):
        return troubled(attempt, "start_error", failure)
    if said:
        message = f"Kubernetes evicted its pod: {said}."
    else:
        message = "Its pod was deleted by someone else." if pod.deleted_at else "Kubernetes has lost its container."
    return troubled(attempt, "evicted", message, withdrawn=never_ran, **known)


def how_it_ended(sidecar: str, ended: Terminated) -> str:
    if ended.reason == "OOMKilled":
        return f"Its side-car {sidecar} went over its memory limit."
    if ended.reason == "StartError":
        return f"Its side-car {sidecar} could not be started: {_start_problem(ended)}."
    return f"Its side-car {sidecar} exited with status {ended.exit_code}."


def _failed_init_container(pod: PodState) -> str | None:
    for container in pod.status.init_container_statuses:
        if (ended := container.state.terminated) and ended.exit_code and not ended.is_unknown:
            return (
                f"The init container {container.name}, which the cluster added to its pod, exited with status "
                f"{ended.exit_code}. An administrator should check the namespace's admission rules."
            )
    return None


def _ended_by_itself(pod: PodState, ended: Terminated) -> bool:
    """These times are in whole seconds and from two clocks, so a close call is not taken for it."""
    disruption = pod.condition("DisruptionTarget", "True")
    if disruption and pod.deleted_at is None:
        return False
    if pod.deleted_at is None or ended.reason in ("StartError", "OOMKilled"):
        return True
    if ended.finished_at is None or ended.exit_code in (KILLED, TERMINATED):
        return False
    if not pod.has_finished or pod.metadata.deletion_grace_period_seconds:
        return ended.finished_at < pod.deleted_at
    # A kubelet that has stopped a pod deletes it once more, and that can put the time of deletion after the end.
    if pod.status.observed_generation:
        return pod.status.observed_generation < pod.metadata.generation  # Its last report was of a pod not yet deleted.
    return not (disruption or Verdict.on(pod)) and ended.finished_at < pod.deleted_at - LONGEST_CLEARING_UP


def _exit(attempt: AttemptId, ended: Terminated, work: Work | None, *, interrupted: bool = False) -> AttemptExited:
    if ended.reason == "StartError":
        message = f"It could not be started: {_start_problem(ended)}."
        return troubled(attempt, "start_error", message, exit_code=126 if "denied" in ended.message else 127)
    outlived_it = work is not None and work.listen is not None and ended.exit_code != KILLED  # As a notebook may.
    out_of_memory = ended.reason == "OOMKilled" and not outlived_it
    return AttemptExited(*attempt, ended.exit_code, _ago(ended), interrupted, out_of_memory)


def _start_problem(ended: Terminated) -> str:
    cause = ended.message.rpartition("exec: ")[2].removesuffix(": unknown")
    if cause.startswith(f'"{SHELL}"'):
        return f"its image has no {SHELL}, which is needed to start in a volume. Submit it from another directory"
    return cause


def _ago(ended: Terminated) -> float:
    if ended.finished_at is None:
        return 0
    return max(0, (datetime.now(UTC) - ended.finished_at).total_seconds() - 1)  # Its fraction was cut off.
