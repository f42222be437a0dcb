"""A site's own history as a workload. Its times are Unix times, since budgets follow the calendar."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from dibs.core.accounting.metering import TICKS_A_DAY, Days, day_of, ticks
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.reasons import listing
from dibs.core.text.units import format_count, format_duration
from dibs.documents.policy.spec import read_policy
from dibs.simulator.history.arrivals import PastArrivals
from dibs.simulator.scenario import Scenario
from dibs.simulator.workload import Workload
from dibs.store.jobs.past_records import History, SubmissionRecord, node_from

UNREAD = "they were submitted before the period, and there were too many to read"


def workload_from(
    answer: Mapping[str, Any], policy: Policy | None = None, nodes: list[NodeSpec] | None = None
) -> Workload:
    """Of what `GET /internal/history` answers. The site's own policy and nodes are used unless others are given."""
    history = cast(History, answer)
    submissions = _joined(history["submissions"])
    specs = nodes or list(map(node_from, history["nodes"]))
    past = PastArrivals(submissions, history["since"], {spec.name for spec in specs})
    scenario = Scenario(
        policy or (read_policy(history["policy"], "the site's policy") if history["policy"] else Policy()),
        specs,
        past.arrivals,
        history["until"],
        past.cancellations,
        outside_groups={user: frozenset(groups) for user, groups in history["outside_groups"].items()},
        spent=_spent_before(history),
    )
    past.skipped[UNREAD] = history["unread"]
    return Workload("this site's history", scenario, +past.skipped, list(_assumed(history, past, specs)), began=0)


def _joined(parts: list[SubmissionRecord]) -> list[SubmissionRecord]:
    whole: dict[int, SubmissionRecord] = {}
    for part in parts:
        whole.setdefault(part["number"], {**part, "jobs": []})["jobs"] += part["jobs"]
    return list(whole.values())


def _spent_before(history: History) -> dict[str, Days]:
    """The first day's total includes what the replay is about to spend again."""
    day = day_of(history["since"])
    spent = {user: {int(key): dict(each) for key, each in days.items()} for user, days in history["spent"].items()}
    for submission in history["submissions"]:
        total = spent.get(submission["user"], {}).get(day)
        for job in submission["jobs"] if total else ():
            for attempt in job["attempts"]:
                first = ticks(max(attempt["started"], history["since"]))
                length = max(0, min(ticks(attempt["metered"]), (day + 1) * TICKS_A_DAY) - first)
                assert total is not None
                total["cpu"] = max(0, total["cpu"] - job["cpu"] * length)  # A frozen job held less than this.
                total["gpu"] = max(0, total["gpu"] - job["gpu"] * length)
    return dict(spent)


def _assumed(history: History, past: PastArrivals, specs: list[NodeSpec]) -> Iterator[str]:
    if history["is_shortened"]:
        period = format_duration(history["until"] - history["since"])
        yield f"There were too many jobs for the whole period, so it was shortened to the last {period}."
    if past.guessed:
        yield (
            f"The run time of {format_count(past.guessed, 'job')} is not known. Each is taken to run as long as its "
            "owner's jobs usually do, and one that has already run longer to be half done."
        )
    jobs = (job for submission in history["submissions"] for job in submission["jobs"])
    used = {attempt["node"] for job in jobs for attempt in job["attempts"]}
    if gone := sorted(used - {spec.name for spec in specs}):
        yield f"Jobs ran on nodes that the replay does not have: {listing(gone, most=5)}."
    if any(submission["is_service"] for submission in history["submissions"]):
        yield "Each replica of a service counts as a job that holds its room until the moment when it really ended."
