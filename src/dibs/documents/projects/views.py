"""Projects as JSON."""

from typing_extensions import TypedDict

from dibs.core.admission.terms import FIGURES, figure_in_json
from dibs.core.jobs.model import JobState
from dibs.core.projects import ProjectStep, Verdict
from dibs.core.services.status import ServiceState
from dibs.documents.jobs.views import LimitsView, ReasonView, ResourcesView, TermsView, reason_view, terms_view


class VerdictView(TypedDict):
    """`instead` is the nearest that can be had, if there is a problem and anything can."""

    problem: ReasonView | None
    instead: TermsView | None


class ProjectStepView(VerdictView):
    """`overrides` is all that is saved of its resources. `resources` is what the caller would get, or null."""

    name: str
    app: str | None
    app_version: str | None
    profile: str | None
    image: str | None
    command: list[str]
    after: list[str]
    is_service: bool
    overrides: dict[str, object]
    resources: ResourcesView | None
    limits: LimitsView | None


class StepRunView(TypedDict):
    """`job` is an id, and `service` the name of one of the caller's. A step has one or the other."""

    job: str | None
    service: str | None
    state: JobState | ServiceState


class LatestRunView(TypedDict):
    """`steps` is by name, and has those that the project had then and still has."""

    started: float
    steps: dict[str, StepRunView]


class BriefProjectView(TypedDict):
    """`run` is the caller's own latest."""

    name: str
    owner: str
    description: str
    shared_with: list[str]
    may_change: bool
    step_count: int
    run: LatestRunView | None


class ProjectView(BriefProjectView):
    steps: list[ProjectStepView]


class ProjectTextView(BriefProjectView):
    """`text` is YAML that would save it as it is. Comments are not kept."""

    text: str


class SavedProjectView(ProjectView):
    notices: list[str]


class ShortfallView(VerdictView):
    user: str
    step: str


class SharingView(TypedDict):
    shared: bool
    people: list[str]
    shortfalls: list[ShortfallView]


def verdict_view(verdict: Verdict) -> VerdictView:
    problem, terms = verdict.problem, verdict.terms
    return {
        "problem": reason_view(problem) if problem else None,
        "instead": terms_view(terms) if problem and terms else None,
    }


def project_step_view(step: ProjectStep, verdict: Verdict) -> ProjectStepView:
    terms = terms_view(verdict.terms) if verdict.terms and not verdict.problem else None
    return {
        "name": step.name,
        "app": step.choice.app,
        "app_version": verdict.terms.app_version if verdict.terms else None,
        "profile": step.choice.profile,
        "image": step.choice.image,
        "command": list(step.command),
        "after": list(step.after),
        "is_service": step.service is not None,
        "overrides": {
            name: figure_in_json(name, value) if name in FIGURES and isinstance(value, int) else value
            for name, value in step.overrides.items()
        },
        "resources": terms["resources"] if terms else None,
        "limits": terms["limits"] if terms else None,
        **verdict_view(verdict),
    }
