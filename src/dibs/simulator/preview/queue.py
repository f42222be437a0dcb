"""What would become of the jobs that wait now, with nothing new arriving. They keep the terms that they have."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import islice
from statistics import fmean
from typing import Literal

from dibs.core.events import PolicyChanged, TimelineEvent, UserSeen
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job
from dibs.core.playback import Playback, Script
from dibs.core.policy.model import Policy
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.state.forking import fork, fork_of_front
from dibs.core.state.model import State
from dibs.core.text.units import DAY
from dibs.documents.policy.preview_views import MovedJobView, QueueEffectsView
from dibs.simulator.history.runs import RunTimes
from dibs.simulator.preview.waits import matters

MOST_PLAYED, MOST_LISTED = 3000, 50
HORIZON = 90 * DAY

Groups = Mapping[str, frozenset[str]]


class _Future:
    """Of a copy of the state."""

    def __init__(self, state: State, run_times: RunTimes, policy: Policy, outside_groups: Groups) -> None:
        if next(islice(state.jobs(), state.ledger.total.jobs + MOST_PLAYED, None), None) is None:
            self.state = fork(state, state.jobs())
        else:
            self.state = fork_of_front(state, 1 + MOST_PLAYED // (1 + len(state.queue.lines)))
        self.waiting = {job.id: job for job in self.state.jobs() if _waits(job)}
        self.starts: dict[JobId, float] = {}

        @cache
        def script_for(job_id: JobId) -> Script:
            job = state.job(job_id)
            assert job is not None
            so_far = job.live.ran_before + job.live.has_cpu * (state.now - job.live.turn_started) if job.live else 0
            guess = run_times.guess(job.user, job.terms.name, job.terms.time_limit, so_far)
            return Script() if job.replica else Script(guess)

        self.script_for = script_for
        self._playback = Playback(self.state, lambda job: script_for(job.id))
        self._playback.send(PolicyChanged(policy), state.now)
        for user, groups in outside_groups.items():
            if groups != self.state.outside_groups.get(user, frozenset()):
                self._playback.send(UserSeen(user, groups), state.now)
        self.next_moment = state.now

    def step(self) -> None:
        now = self.next_moment
        self._playback.report_exits(now)
        for decision in self._playback.schedule(now):
            if (
                isinstance(decision, TimelineEvent)
                and decision.kind in ("started", "thawed")
                and decision.job in self.waiting
            ):
                self.starts.setdefault(decision.job, now)
        self.next_moment = math.inf if len(self.starts) == len(self.waiting) else max(now, self._playback.next_moment)


def _waits(job: Job) -> bool:
    return job.finished is None and (job.queued or not job.live) and not (job.follows or job.paused)


def queue_under(
    state: State, run_times: RunTimes, policy: Policy, groups: tuple[Groups, Groups], deadline: float
) -> QueueEffectsView:
    """`groups` are people's outside groups under the state's own policy, and under the other."""
    before, after = _Future(state, run_times, state.policy, groups[0]), _Future(state, run_times, policy, groups[1])
    while (behind := min(before, after, key=lambda each: each.next_moment)).next_moment < state.now + HORIZON:
        if behind.next_moment > state.now and time.monotonic() > deadline:
            break
        behind.step()

    waiting = sum(map(_waits, state.jobs()))
    view = QueueEffectsView(waiting=waiting, played=0, sooner=0, later=0, stuck=0, freed=0, jobs=[])
    changed: dict[tuple[int, str], list[tuple[JobId, float, float]]] = defaultdict(list)
    for job_id in before.waiting:
        old, new = (_wait_in(future, job_id, state.now) for future in (before, after))
        if old is None or new is None:
            continue
        view["played"] += 1
        if old != new and matters(
            old, new, 0 if before.waiting[job_id].replica else before.script_for(job_id).runs_for
        ):
            kind = _kind_of(old, new)
            view[kind] += 1
            changed[job_id.number, kind].append((job_id, old, new))
    largest = sorted(changed.values(), key=lambda tasks: -abs(fmean(new - old for _, old, new in tasks)))
    view["jobs"] = [_row(tasks, after) for tasks in largest[:MOST_LISTED]]
    return view


def _wait_in(future: _Future, job_id: JobId, now: float) -> float | None:
    """None if the time ran out before that was known."""
    if job_id in future.starts:
        return future.starts[job_id] - now
    return math.inf if future.next_moment >= now + HORIZON else None


def _kind_of(old: float, new: float) -> Literal["sooner", "later", "stuck", "freed"]:
    if new > old:
        return "stuck" if new == math.inf else "later"
    return "freed" if old == math.inf else "sooner"


def _row(tasks: list[tuple[JobId, float, float]], after: _Future) -> MovedJobView:
    job = after.waiting[tasks[0][0]]
    old, new = fmean(each[1] for each in tasks), fmean(each[2] for each in tasks)
    reason = reason_now(after.state, job, Outlooks(after.state)) if new == math.inf else None
    return {
        "id": str(job.id if len(tasks) == 1 and job.terms.nodes == 1 else job.id.number),
        "name": job.terms.name,
        "user": job.user,
        "jobs": len(tasks),
        "before": None if old == math.inf else old,
        "after": None if new == math.inf else new,
        "message": reason.message if reason else None,
    }
