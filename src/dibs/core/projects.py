"""Projects: saved graphs of steps, and what one person could have of each step."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple, cast

from dibs.core.admission.requests import Choice
from dibs.core.admission.terms import figure_from_json
from dibs.core.events import Changes
from dibs.core.jobs.model import Terms
from dibs.core.policy.people import Audience, Person
from dibs.core.reasons import Reason, Refusal
from dibs.core.scheduling.budgets import balances, budget_reason
from dibs.core.services.sidecars import terms_with_sidecars
from dibs.core.state.model import State


class ProjectStep(NamedTuple):
    """It holds only what was chosen. The rest is worked out anew for whoever runs it."""

    name: str
    choice: Choice
    overrides: Changes
    command: tuple[str, ...] = ()  # After the app's own, if it has one.
    after: tuple[str, ...] = ()
    service: Mapping[str, Any] | None = None  # Its options, if it stays up.


class Project(NamedTuple):
    owner: str
    name: str
    steps: tuple[ProjectStep, ...]
    description: str = ""
    shared_with: Audience = ()

    @property
    def label(self) -> str:
        return f"{self.owner}/{self.name}"


class Verdict(NamedTuple):
    problem: Reason | None  # Why the person cannot have the step as it is saved.
    step: ProjectStep  # As saved, or else the nearest to it that they can have.
    terms: Terms | None  # None if nothing like it can be had.


def in_running_order(steps: Sequence[ProjectStep]) -> list[ProjectStep]:
    by_name = {step.name: step for step in steps}
    return [by_name[name] for name in TopologicalSorter({step.name: step.after for step in steps}).static_order()]


def judge(state: State, person: Person, saved: ProjectStep) -> Verdict:
    problem, step = None, saved
    tried: list[ProjectStep] = []
    while step not in tried:
        tried.append(step)
        try:
            sidecars = (step.service or {}).get("sidecars", {})
            return Verdict(
                problem, step, terms_with_sidecars(state, person, step.name, step.overrides, step.choice, sidecars)
            )
        except Refusal as refusal:
            problem = problem or refusal.reason
            step = _eased(step, refusal.reason)
    return Verdict(problem, saved, None)


def judge_today(state: State, person: Person, saved: ProjectStep) -> Verdict:
    """A spent budget counts too, though it only makes the step wait."""
    verdict = judge(state, person, saved)
    if verdict.problem is None and verdict.terms is not None:
        for balance in balances(state, person.name):
            if balance.left <= 0 and getattr(verdict.terms.request, balance.resource):
                return Verdict(budget_reason(balance), saved, None)
    return verdict


def _eased(step: ProjectStep, reason: Reason) -> ProjectStep:
    """Gives up just what was refused."""
    overrides: dict[str, Any] = dict(step.overrides)
    details: dict[str, Any] = dict(reason.details)
    if reason.code == "over_limit" and details["resource"] != "jobs":
        overrides[details["resource"]] = figure_from_json(details["resource"], details["most"])
    elif "largest" in details:
        asked = details["asked"]
        overrides |= {
            name: figure_from_json(name, most) for name, most in details["largest"].items() if most < asked[name]
        }
    elif "setting" in details:
        overrides.pop(details["setting"], None)
    elif "pools" in details and "pool" in overrides:
        del overrides["pool"]
    elif "profile" in details:
        return step._replace(choice=step.choice._replace(profile=None))
    if overrides.get("gpu") == 0:
        overrides.pop("gpu_model", None)
    return step._replace(overrides=cast(Changes, overrides))


def stands_in_the_way_of_saving(verdict: Verdict, step: ProjectStep, before: ProjectStep | None) -> bool:
    """A new choice has to be within limits. What was saved earlier stays, as after an upgrade, and is only listed."""
    problem = verdict.problem
    if problem is None or problem.code == "too_large":
        return False
    if before is None or step.choice.profile != before.choice.profile:
        return True
    if verdict.terms is None:
        return (step.choice, step.overrides) != (before.choice, before.overrides)
    newly_chosen = step.overrides.items() - before.overrides.items()
    return not newly_chosen <= verdict.step.overrides.items()
