"""Reads how an attempt ended, or why it has not begun, from what Nomad and the supervisor say."""

import time

from dibs.backends.engines.endings import KILLED, NEVER_STARTED, stopped_before_start
from dibs.backends.nomad.api import LONGEST_ERROR, Json
from dibs.backends.nomad.names import GROUP, MAIN
from dibs.backends.nomad.notes import Notes
from dibs.backends.nomad.records import Verdict
from dibs.core.events import AttemptExited
from dibs.core.jobs.ids import AttemptId
from dibs.core.reasons import Reason, listing

OWN_FAULT = ("start_failed", "image_pull", "name_taken")  # Placing it afresh would only repeat these.
START_FAILURES = ("Driver Failure", "Setup Failure", "Failed Validation", "Task hook failed")


def never_ran(attempt: AttemptId, verdict: Verdict) -> AttemptExited:
    if not verdict.code:
        return stopped_before_start(attempt)
    trouble, withdrawn = Reason(verdict.code, verdict.message), verdict.code not in OWN_FAULT
    return AttemptExited(*attempt, None, problem="Nomad did not start it", trouble=trouble, withdrawn=withdrawn)


def forgotten(attempt: AttemptId, *, while_running: bool) -> AttemptExited:
    problem = "Nomad cleared away its record of the job before this server saw how it ended"
    trouble = Reason("evicted", "Someone purged its job from Nomad.") if while_running else None
    return AttemptExited(*attempt, None, problem=problem, trouble=trouble)


def with_its_node(attempt: AttemptId, node: str) -> AttemptExited:
    trouble = Reason("node_lost", f"Nomad has given up on {node}, where it was running.")
    return AttemptExited(*attempt, None, problem=f"{node} was lost", trouble=trouble)


def after_running(attempt: AttemptId, allocation: Json, notes: Notes, *, asked: bool, listens: bool) -> AttemptExited:
    """`asked`: this server has told it to stop. The notes are empty if the node has cleared them away."""
    events = events_of(allocation, MAIN)
    last = next((each for each in reversed(events) if each["Type"] == "Terminated"), None)
    restarted = notes.restarted or allocation["TaskStates"][MAIN]["Restarts"] > 0
    status = notes.status
    if status is None and last and not restarted and (asked or not last["Signal"] or _says_memory(last)):
        status = last["ExitCode"]
    if notes.ended and not notes.started:
        status = None
    interrupted = notes.interrupted or (asked and notes.status is None)
    evicted = restarted or any(each["Type"] == "Killing" for each in events[: events.index(last) if last else None])
    trouble = eviction(allocation, restarted=restarted) if evicted and not interrupted else None
    lost_a_process = notes.memory_kills > 0 or (last is not None and _says_memory(last))
    return AttemptExited(
        *attempt,
        status,
        ago=max(0.0, time.time() - allocation["ModifyTime"] / 1e9),
        interrupted=interrupted,
        # A notebook outlives its kernel, and may end much later for another cause.
        out_of_memory=lost_a_process and (status == KILLED if listens else status != 0),
        problem=None if status is not None else _why_no_status(notes, restarted=restarted),
        cpu_time=notes.spent,
        trouble=trouble,
        withdrawn=trouble is not None and notes.ended and not notes.started,
    )


def eviction(allocation: Json, *, restarted: bool = False) -> Reason:
    node = allocation["NodeName"]
    if restarted:
        cause = "the task was restarted in Nomad, or its node was, and an attempt never runs twice"
    elif allocation.get("PreemptedByAllocation"):
        cause = f"allocation {allocation['PreemptedByAllocation'][:8]} has a higher priority than nomad.priority"
    elif "migrat" in allocation["DesiredDescription"]:
        cause = "the node is being drained, or someone stopped the allocation"
    else:
        cause = f"someone stopped its job ({allocation['DesiredDescription'] or 'no reason was given'})"
    return Reason("evicted", f"Nomad ended it on {node}: {cause}.")


def failure_to_start(allocation: Json, user: str, notes: Notes) -> Verdict:
    """Of an allocation that ended, or was told to, before its command was let go."""
    node, tasks = allocation["NodeName"], allocation["TaskStates"] or {}
    failures = (each for task in tasks for each in events_of(allocation, task) if each["Type"] in START_FAILURES)
    if failure := next(failures, None):
        said = _brief(failure["DisplayMessage"])
        code = "image_pull" if "Failed to pull" in said else "start_failed"
        return Verdict(code=code, message=f"Nomad could not start it on {node}: {said}.{_advice(said, user)}")
    if allocation["DesiredStatus"] != "run" or allocation["ClientStatus"] == "lost" or notes.restarted:
        return Verdict(code="evicted", message=eviction(allocation, restarted=notes.restarted).message)
    cause = notes.refusal or "the shell that was to watch over it ended at once"
    return Verdict(code="start_failed", message=f"It could not start on {node}: {cause}.")


def why_unplaced(node: str, evaluations: list[Json]) -> Reason:
    metrics = next((each["FailedTGAllocs"][GROUP] for each in evaluations if each.get("FailedTGAllocs")), None)
    if metrics is None:
        return Reason("starting", "Nomad's scheduler has not looked at it yet.")
    if short := list(metrics.get("DimensionExhausted") or ()):
        return Reason("blocked", f"Nomad finds no room for it on {node}, which is short of {listing(short)}.")
    unmet = [each for each in metrics.get("ConstraintFiltered") or () if "node.unique.id" not in each]
    return Reason("blocked", f"Nomad will not place it on {node}: {listing(unmet) or 'it is down or ineligible'}.")


def why_slow(allocation: Json) -> Reason:
    waiting = (task for task, state in (allocation["TaskStates"] or {}).items() if state["State"] != "running")
    latest = next((events[-1] for task in waiting if (events := events_of(allocation, task))), None)
    said = _brief(latest["DisplayMessage"]) if latest else "the node has not taken it up"
    return Reason("starting", f"Nomad is starting it on {allocation['NodeName']}: {said}.")


def sidecar_ending(name: str, allocation: Json, task: str, notes: Notes) -> str | None:
    if (last := next((each for each in events_of(allocation, task) if each["Type"] == "Terminated"), None)) is None:
        return None
    if last["ExitCode"] and (notes.memory_kills or _says_memory(last)):
        return f"Its side-car {name} went over its memory limit."
    return f"Its side-car {name} exited with status {last['ExitCode']}."


def events_of(allocation: Json, task: str) -> list[Json]:
    return (allocation["TaskStates"] or {}).get(task, {}).get("Events") or []


def _says_memory(terminated: Json) -> bool:
    return bool(terminated["Details"].get("oom_killed") == "true")


def _why_no_status(notes: Notes, *, restarted: bool) -> str:
    if notes.ended and not notes.started:
        return NEVER_STARTED
    return "its task was started again" if restarted else "the shell that watched over it was killed"


def _brief(message: str) -> str:
    return " ".join(message.rpartition("desc = ")[2].rpartition("]: ")[2].split())[:LONGEST_ERROR].rstrip(".")


def _advice(said: str, user: str) -> str:
    if "unknown user" in said or "unable to find user" in said:
        return f" {user} needs a Unix account there."
    if "permission denied" in said:
        return " Its client must run as root, with an alloc_dir that every user can pass through."
    return ""
