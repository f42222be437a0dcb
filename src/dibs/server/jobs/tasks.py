"""Listings with an item for each task, which cost what they show: neither a long array nor a long past slows them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, cast

from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import FINISHED, Job, Submission
from dibs.core.text.spans import spans
from dibs.server.auth.access import Caller
from dibs.server.jobs import reading
from dibs.server.jobs.reading import StoredJobView
from dibs.server.request_limits.turns import let_others_in
from dibs.server.writer.loop import Writer
from dibs.store.jobs import listings
from dibs.store.jobs.endings import endings_after
from dibs.store.jobs.filters import ROWS_IN_A_STRETCH


class TaskView(StoredJobView):
    """A job, a task or a rank. `run_time` is the seconds that its present or last attempt has run, and not been frozen.

    Tasks of an array that wait alike are one item, that of the first: `indexes` has the ends of each run of them.
    """

    run_time: float
    indexes: list[tuple[int, int]] | None
    array_limit: int | None


class Selection(NamedTuple):
    """An empty set leaves nothing out."""

    ids: frozenset[JobId]
    users: frozenset[str]

    @property
    def numbers(self) -> list[int]:
        return sorted({job_id.number for job_id in self.ids})

    def has(self, job_id: JobId, user: str) -> bool:
        named = not self.ids or (job_id.number, NO_TASK) in self.ids or job_id in self.ids
        return named and (not self.users or user in self.users)


def unfinished(writer: Writer, caller: Caller, selection: Selection, after: int, limit: int) -> Iterator[TaskView]:
    """By number. All of the last job is given, even if that goes past the limit."""
    submissions = writer.state.submissions
    found: dict[JobId, list[int] | None] = {}
    for number in selection.numbers or sorted(submissions):
        if number > after and number in submissions and len(found) < limit:
            found.update(sorted(_folded(submissions[number], selection)))
    return _views(writer, caller, found)


def _folded(submission: Submission, selection: Selection) -> Iterator[tuple[JobId, list[int] | None]]:
    alike: dict[object, list[int]] = {}
    for job in submission.jobs.values():
        if job.state in FINISHED or not selection.has(job.id, job.user):
            continue
        if job.live or job.id.task == NO_TASK or job.terms.nodes > 1:
            yield job.id, None
        else:
            key = job.state, job.terms, job.not_before, job.attempt and job.attempt.number
            alike.setdefault(key, []).append(job.id.task)
    for tasks in alike.values():
        yield JobId(submission.number, min(tasks)), sorted(tasks)


async def finished(
    writer: Writer, caller: Caller, selection: Selection, period: tuple[float, float], after: JobId, limit: int
) -> Iterator[TaskView]:
    """By their ends. The scheduler is let in between stretches, since few may be chosen out of very many."""
    since, until = period
    found: list[JobId] = []
    while True:
        stretch = endings_after(writer.store, since, after, selection.numbers)
        found += (each.id for each in stretch if each.submitted <= until and selection.has(each.id, each.user))
        if len(found) >= limit or len(stretch) < ROWS_IN_A_STRETCH:
            return _views(writer, caller, dict.fromkeys(found[:limit]))
        since, after = stretch[-1][:2]
        await let_others_in()


def _views(writer: Writer, caller: Caller, found: Mapping[JobId, Iterable[int] | None]) -> Iterator[TaskView]:
    stored, now = listings.entries(writer.store, list(found)), writer.clock.now()
    entries = [stored[job_id] for job_id in found if job_id in stored]
    for entry, view in zip(entries, reading.job_views(writer, caller, entries), strict=True):
        shown, tasks = cast(TaskView, view), found[entry.id]
        shown["run_time"], shown["array_limit"] = _run_time(entry.job, now), entry.limit
        shown["indexes"] = None if tasks is None else spans(tasks)
        yield shown


def _run_time(job: Job, now: float) -> float:
    if (attempt := job.attempt if job.state in FINISHED else job.live) is None:
        return 0
    return attempt.ran_before + (max(0, (attempt.ended or now) - attempt.turn_started) if attempt.has_cpu else 0)
