"""The changes between two commits. An operation gets a batch, and changes the state only through it."""

from dibs.core.events import AttemptExited, Decision, Event, Order, Submit, TimelineEvent, UserSeen
from dibs.core.growth.review import review_growth
from dibs.core.handlers import handle
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.policy.people import Person
from dibs.core.scheduling.passes import schedule
from dibs.core.services.events import Declare
from dibs.core.state.forgetting import forget, mark_saved
from dibs.core.state.model import State
from dibs.server.auth.access import Caller
from dibs.server.auth.people import Directory
from dibs.store.commits import Additions, Write
from dibs.store.jobs.absences import missing_job
from dibs.store.records import Origin
from dibs.store.store import Store
from dibs.store.tables import audit


class Batch:
    def __init__(self, state: State, store: Store, directory: Directory, now: float, last_number: int) -> None:
        state.advance(now)
        self.state, self.store, self.last_number = state, store, last_number
        self._directory = directory
        self.policy_before = state.policy
        self.additions = Additions()
        self.orders: list[Order] = []
        self._recalled: list[JobId] = []
        self._keys: dict[tuple[str, str], tuple[int, str | None]] = {}

    def send(self, event: Event) -> None:
        if isinstance(event, AttemptExited) and (job := self.state.job(event.job)) and job.live:
            self.additions.ended.append((job.id, job.live))
            self.additions.cpu_time_before.setdefault(job.id, job.cpu_time)
        self._collect(handle(self.state, event, self.state.now))

    def submit(self, event: Submit, origin: Origin) -> None:
        self.send(event)
        self.last_number = event.number
        self.additions.origins[event.number] = origin
        self.state.submissions[event.number].webhook = origin.webhook
        if origin.idempotency_key is not None:
            self._keys[origin.user, origin.idempotency_key] = event.number, origin.fingerprint

    def declare(self, event: Declare, origin: Origin | None) -> bool:
        """Whether anything changed. A new revision comes with its origin."""
        events_before = len(self.additions.timeline)
        self.send(event)
        if origin is not None:
            self.last_number = event.revision.number
            self.additions.origins[self.last_number] = origin
        return len(self.additions.timeline) > events_before

    def origin(self, number: int) -> Origin:
        return self.additions.origins.get(number) or self.store.origin(number)

    def meet(self, user: str) -> Person:
        """Brings the state up to date with the user's outside groups."""
        outside_groups = self._directory.outside_groups_of(self.state.policy, user)
        if outside_groups != self.state.outside_groups.get(user, frozenset()):
            self.send(UserSeen(user, outside_groups))
        return self.state.person(user)

    def meet_everyone(self) -> None:
        if self.state.policy.uses_unix_groups or self._directory.claimed:
            for user in {*self.state.usage, *(job.user for job in self.state.jobs())}:
                self.meet(user)

    def write(self, write: Write) -> None:
        self.additions.others.append(write)

    def audit(self, caller: Caller, action: str, subject: object, **details: object) -> None:
        by, acting_as = (caller.really, caller.user) if caller.really else (caller.user, None)
        self.write(audit.adding(self.state.now, by, acting_as, action, str(subject), details))

    def submitted_under(self, user: str, key: str) -> tuple[int, str | None] | None:
        return self._keys.get((user, key)) or self.store.submitted_under(user, key)

    def schedule(self) -> None:
        self._collect(schedule(self.state, self.state.now))

    def review_growth(self, *, is_blind: bool) -> None:
        self._collect(review_growth(self.state, is_blind=is_blind))

    def _collect(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            if isinstance(decision, TimelineEvent):
                self.additions.timeline.append(decision)
            else:
                self.orders.append(decision)

    def recall(self, job_id: JobId, *, every_task: bool = False) -> None:
        """Brings finished work back into memory for this batch: a task, or what a job or an array came to."""
        submission = self.state.submissions.get(job_id.number) or self.store.submission(job_id.number)
        if submission is None:
            raise missing_job(self.store, job_id)
        self.state.submissions[job_id.number] = submission
        self._recalled.append(job_id)
        if job_id.task not in submission.jobs and (every_task or job_id.task != NO_TASK):
            for job in self.store.finished_jobs(job_id):
                submission.jobs.setdefault(job.id.task, job)
                self._recalled.append(job.id)

    def commit(self) -> bool:
        return self.store.commit(self.state, self.additions)

    def forget_finished(self) -> None:
        mark_saved(self.state)
        for job_id in self._recalled:
            forget(self.state, job_id)
