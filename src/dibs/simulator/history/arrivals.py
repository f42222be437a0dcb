"""Past submissions as arrivals. Each asks again for what its owner chose, and leaves the rest to the policy."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from dibs.core.events import Cancel, Changes
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId, Outcome
from dibs.core.jobs.model import JobState, Terms
from dibs.core.playback import Script
from dibs.core.state.model import State
from dibs.documents.fields import TaskRange
from dibs.documents.services.recipes import changes_in, choice_in, revision_of
from dibs.simulator.history.runs import Run, RunTimes, runs_of
from dibs.simulator.scenario import Arrival, Recorded
from dibs.simulator.timetable import Timed
from dibs.store.jobs.loading import terms_from
from dibs.store.jobs.past_records import JobRecord, SubmissionRecord

MOMENT = 0.001
ALWAYS = 1000  # As retries: a replica starts again when it reaches its time limit.

NEVER_READY = "a job that they depended on did not end as they needed, so they never joined the queue"
SUSPENDED = "they are suspended, or depend on a job that is"

# A job that was cancelled as it ran succeeds in a replay, and what really followed its failure must still run.
_REPLAYED_OUTCOME = {Outcome.FAILED: Outcome.ENDED}
_FIGURES = ("cpu", "memory", "gpu", "gpu_model", "time_limit", "priority", "preempt", "retries", "nodes", "slots")


class _Part(NamedTuple):
    """Those tasks of a submission that arrive together and ask for the same."""

    at: float
    submission: SubmissionRecord
    asked: dict[str, Any]
    held: Terms | None  # Of work that was running when the period began.
    runs: list[Run]


class PastArrivals:
    def __init__(self, submissions: list[SubmissionRecord], since: float, nodes: set[str]) -> None:
        self._since, self._nodes = since, nodes
        self._run_times = RunTimes(submissions)
        self._spare_number = max((each["number"] for each in submissions), default=0)
        self._replayed_as: dict[JobId, list[JobId]] = defaultdict(list)
        self._suspended: set[JobId] = set()
        self._used: set[int] = set()
        self.arrivals: list[Arrival] = []
        self.cancellations: list[Timed] = []
        self.skipped: Counter[str] = Counter()
        self.guessed = 0
        parts = [part for submission in submissions for part in self._parts_of(submission)]
        for part in sorted(parts, key=lambda part: part.at):
            self._add(part)
        self.cancellations.sort(key=lambda timed: timed.at)

    def _parts_of(self, submission: SubmissionRecord) -> Iterator[_Part]:
        parts: dict[object, _Part] = {}
        for job in _leading(submission["jobs"]):
            asked = _asked_by(submission, job)
            for run in (run for run in runs_of(job) if run.ended > self._since):
                if run.is_latest and job["cause"] == "dependency_failed" and not run.attempts:
                    self.skipped[NEVER_READY] += job["nodes"]
                elif run.is_latest and job["paused"] and not run.attempts:
                    self._leave_suspended(submission, job)
                else:
                    held = self._held_by(run)
                    at = self._since if held else max(run.began, self._since + MOMENT)
                    key = at, held, repr(asked) if job["updated"] else "", submission["is_service"] and job["task"]
                    parts.setdefault(key, _Part(at, submission, asked, held, [])).runs.append(run)
        return iter(parts.values())

    def _leave_suspended(self, submission: SubmissionRecord, job: JobRecord) -> None:
        self.skipped[SUSPENDED] += job["nodes"]
        self._suspended |= {JobId(submission["number"]), JobId(submission["number"], job["task"])}

    def _held_by(self, run: Run) -> Terms | None:
        """It keeps its terms and its node, as it would when a policy is applied."""
        if (attempt := run.live_at(self._since)) is None:
            return None
        terms = terms_from(run.job["terms"])
        if terms.nodes == 1 and attempt["node"] in self._nodes:
            terms = terms._replace(
                request=terms.request._replace(place=terms.request.place._replace(node=attempt["node"]))
            )
        left = terms.time_limit and max(MOMENT, terms.time_limit - (self._since - attempt["started"]))
        return terms._replace(time_limit=left)

    def _add(self, part: _Part) -> None:
        submission, asked, first = part.submission, part.asked, part.runs[0].job
        after = [] if part.held else [Dependency.parse(text) for text in submission["after"]]
        if not self._suspended.isdisjoint(each.job for each in after):
            for run in part.runs:
                self._leave_suspended(submission, run.job)
            return
        number, is_gang = self._number_for(submission), first["nodes"] > 1
        ids = [JobId(number, NO_TASK if is_gang else run.job["task"]) for run in part.runs]
        scripts = {job_id.task: self._scripts(part, run, job_id) for job_id, run in zip(ids, part.runs, strict=True)}
        # Whatever is not among those replayed had ended before the period, or is a service that came up.
        replayed = (
            Dependency(each, _REPLAYED_OUTCOME.get(outcome, outcome))
            for job, outcome in after
            for each in self._replayed_as.get(job, ())
        )
        dependencies = tuple(dict.fromkeys(replayed))
        if not submission["is_service"]:
            self._replayed_as[JobId(submission["number"])].append(JobId(number))
            for job_id in ids:
                for task in range(first["nodes"]) if is_gang else {job_id.task} - {NO_TASK}:
                    self._replayed_as[JobId(submission["number"], task)] = [job_id]
        peaks = {
            job_id.task: run.job["peak_memory"] or 0
            for job_id, run in zip(ids, part.runs, strict=True)
            if run.is_latest and run.job["state"] == JobState.SUCCEEDED
        }
        delay = max(0, first["submitted"] + asked.get("delay", 0) - part.at)
        recorded = Recorded(
            number, submission["number"], dependencies, scripts, peaks, _settling(part), bool(part.held), delay
        )
        tasks = None if ids[0].task == NO_TASK else TaskRange(list(scripts), submission["limit"])
        changes = changes_in(asked) | (Changes(housekeeping=True) if asked.get("housekeeping") else Changes())
        immediate = bool(asked.get("immediate")) and part.at == first["submitted"]
        script, choice = scripts[ids[0].task][-1], choice_in(asked)
        self.arrivals.append(
            Arrival(part.at, first["name"], submission["user"], changes, script, tasks, (), immediate, choice, recorded)
        )

    def _number_for(self, submission: SubmissionRecord) -> int:
        """Only the first part can have the submission's own."""
        if submission["number"] in self._used:
            self._spare_number += 1
            return self._spare_number
        self._used.add(submission["number"])
        return submission["number"]

    def _scripts(self, part: _Part, run: Run, job_id: JobId) -> tuple[Script, ...]:
        user, is_replica = part.submission["user"], part.submission["is_service"]
        if run.ended < math.inf and (is_replica or run.was_given_up):
            self.cancellations.append(Timed(max(run.ended, part.at + MOMENT), Cancel(job_id, user)))
        if is_replica:
            return (Script(),)
        self.guessed += not run.is_known
        guess = self._run_times.guess(user, run.job["name"], part.asked.get("time_limit"), run.so_far)
        return run.scripts(self._since, guess)


def _leading(jobs: list[JobRecord]) -> list[JobRecord]:
    """The rank that ran longest stands for a gang."""
    if jobs[0]["nodes"] == 1:
        return jobs
    return [max(jobs, key=lambda job: job["attempts"][-1]["ran_for"] if job["attempts"] else 0)]


def _asked_by(submission: SubmissionRecord, job: JobRecord) -> dict[str, Any]:
    """An update counts as if it had been asked for from the start. Housekeeping asks for just what it gets."""
    asked, terms = submission["asked"], job.get("terms", {})
    if asked is None:
        place = terms["place"] or {}
        return {key: terms[key] for key in _FIGURES} | {"housekeeping": place.get("housekeeping")}
    now = terms | {"node_type": (terms.get("place") or {}).get("node_type")}
    changed = {key: now[key] for key in job["updated"] if key in now}
    return {key: value for key, value in (asked | changed).items() if value is not None or key in _FIGURES}


def _settling(part: _Part) -> "partial[Terms] | None":
    submission = part.submission
    if part.held:
        return partial(_as_it_was, part.held._replace(retries=ALWAYS) if submission["is_service"] else part.held)
    if submission["is_service"]:
        return partial(_of_a_replica, submission["user"], part.runs[0].job["name"], part.asked)
    return None


def _as_it_was(terms: Terms, _: State) -> Terms:
    return terms


def _of_a_replica(user: str, name: str, asked: Mapping[str, Any], state: State) -> Terms:
    sidecars = {str(index): {"command": (), **sizes} for index, sizes in enumerate(asked["sidecars"])}
    revision, _ = revision_of(state, state.person(user), name, {**asked, "sidecars": sidecars}, 0)
    return revision.terms._replace(retries=ALWAYS)
