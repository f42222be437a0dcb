"""Projects, their steps and their runs."""

from typing import Any

from dibs.client.records.jobs import Ceiling, Grant, Job, JobState, Reason, Resources
from dibs.client.records.record import Record
from dibs.client.records.services import Service, ServiceState


class Verdict(Record):
    """Why someone cannot run a step, if so, and the nearest that they could have."""

    problem: Reason | None
    instead: Grant | None


class Step(Verdict):
    _brief = "name app after"
    _columns = "name app after resources problem"
    name: str
    app: str | None
    app_version: str | None
    profile: str | None
    image: str | None
    command: list[str]
    after: list[str]
    is_service: bool
    overrides: dict[str, Any]
    resources: Resources | None
    limits: Ceiling | None


class StepRun(Record):
    job: str | None
    service: str | None
    state: JobState | ServiceState


class LatestRun(Record):
    started: float
    steps: dict[str, StepRun]


class Project(Record):
    _brief = "name owner"
    _columns = "name owner step_count description"
    name: str
    owner: str
    description: str
    shared_with: list[str]
    may_change: bool
    step_count: int
    steps: list[Step]
    run: LatestRun | None

    @property
    def notices(self) -> list[str]:
        """Only the answer to a change has any."""
        return list(self.get("notices", ()))


class StepJob(Job):
    step: str


class StepService(Service):
    step: str


class ProjectRun(Record):
    jobs: list[StepJob]
    services: list[StepService]
    notices: list[str]


class Shortfall(Verdict):
    _brief = "user step problem"
    user: str
    step: str


class Sharing(Record):
    shared: bool
    people: list[str]
    shortfalls: list[Shortfall]
