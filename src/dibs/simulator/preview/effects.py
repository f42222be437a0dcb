"""The whole comparison, within a time limit."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from dibs.core.jobs.model import Terms
from dibs.core.policy.model import Policy
from dibs.core.state.model import State
from dibs.core.text.units import format_count
from dibs.documents.policy.preview_views import EffectsView, QueueEffectsView, ReplayView
from dibs.simulator.history.reading import workload_from
from dibs.simulator.history.runs import RunTimes
from dibs.simulator.preview.harms import Admitted, admissions_in, gathered, newly_refused, newly_stopped
from dibs.simulator.preview.queue import Groups, queue_under
from dibs.simulator.preview.replaying import Pair, Wait, shaken_pair, waits_in
from dibs.simulator.preview.waits import compared
from dibs.simulator.scenario import Scenario
from dibs.simulator.workload import Workload
from dibs.store.jobs.past_records import History

ROUNDS_NEEDED, MOST_ROUNDS = 3, 6
QUICK = 8  # Seconds within which rounds beyond those needed are worth waiting for.
SHARE_FOR_THE_QUEUE, SHARE_FOR_A_ROUND = 0.2, 0.3  # Of the time that is left.

REFUSED_ANYWAY = "today's policy and nodes would refuse them"


class Proposal(NamedTuple):
    policy: Policy
    outside_groups: Groups  # Under it.
    own_groups: Collection[str] | None  # Of whoever asks, unless they administer the whole site.


def effects_of(proposal: Proposal, state: State, history: History, deadline: float) -> EffectsView:
    """The deadline is on `time.monotonic`."""
    workload = workload_from(history, state.policy)
    today = workload.scenario
    proposed = replace(today, policy=proposal.policy, outside_groups=proposal.outside_groups)

    groups, run_times = (today.outside_groups, proposed.outside_groups), RunTimes(history["submissions"])
    queue = queue_under(state, run_times, proposal.policy, groups, _part_of_the_time(SHARE_FOR_THE_QUEUE, deadline))

    began, pair = time.monotonic(), Pair(today, proposed)
    waits = _first_round(pair, deadline)
    takes, before, after = time.monotonic() - began, admissions_in(pair.before), admissions_in(pair.after)
    rounds = [waits, *(_more_rounds(today, proposed, pair.until, takes, deadline) if _differ(waits) else ())]

    replay = _replay_view(workload, before, pair.until, len(rounds))
    notes = [*_shortfalls(queue, lacks_rounds=_differ(waits) and len(rounds) < ROUNDS_NEEDED), *workload.assumed]
    if proposal.policy.reserve != state.policy.reserve:
        notes.append("The nodes have today's size in both replays, so the change to `reserve` does not show.")
    veiled = _veiled(proposal, today, proposed)
    return {
        "replay": replay,
        "everyone": next(iter(compared(rounds, lambda _: ["everyone"])), None),
        "groups": compared(rounds, _groups_in_either(proposal, today, proposed)),
        "people": compared(rounds, lambda user: [user]),
        "refused": gathered(newly_refused(before, after), veiled),
        "stopped": gathered(newly_stopped(before, after), veiled),
        "queue": queue,
        "caveats": notes,
    }


def _part_of_the_time(part: float, deadline: float) -> float:
    now = time.monotonic()
    return now + part * (deadline - now)


def _differ(waits: list[Wait]) -> bool:
    return any(wait.before != wait.after for wait in waits)


def _first_round(pair: Pair, deadline: float) -> list[Wait]:
    """It leaves time for the other rounds, unless it finds no difference for them to check."""
    waits = waits_in(pair.play(_part_of_the_time(SHARE_FOR_A_ROUND, deadline)))
    return waits if pair.is_done or _differ(waits) else waits_in(pair.play(deadline))


def _more_rounds(
    today: Scenario, proposed: Scenario, until: float, takes: float, deadline: float
) -> Iterator[list[Wait]]:
    for seed in range(1, MOST_ROUNDS if takes * MOST_ROUNDS < QUICK else ROUNDS_NEEDED):
        if time.monotonic() < deadline and (pair := shaken_pair(today, proposed, seed, until).play(deadline)).is_done:
            yield waits_in(pair)


def _replay_view(workload: Workload, admissions: list[Admitted], until: float, rounds: int) -> ReplayView:
    jobs = [(each.arrival.at, len(each.recorded.scripts)) for each in admissions if isinstance(each.outcome, Terms)]
    refused = sum(len(each.recorded.scripts) for each in admissions if not isinstance(each.outcome, Terms))
    is_whole = until == workload.scenario.until
    return {
        "since": min(until, jobs[0][0]) if jobs else until,
        "until": until,
        "jobs": sum(count for _, count in jobs),
        "played": sum(count for at, count in jobs if is_whole or at < until),
        "rounds": rounds,
        "left_out": dict(workload.skipped + Counter({REFUSED_ANYWAY: refused})),
    }


def _groups_in_either(proposal: Proposal, *scenarios: Scenario) -> Callable[[str], set[str]]:
    """So that a group is the same jobs on both sides."""

    @cache
    def groups_of(user: str) -> set[str]:
        people = (each.policy.person(user, each.outside_groups.get(user, ())) for each in scenarios)
        groups = {group for person in people for group in person.groups}
        return groups if proposal.own_groups is None else groups.intersection(proposal.own_groups)

    return groups_of


def _veiled(proposal: Proposal, today: Scenario, proposed: Scenario) -> set[str]:
    """Those who are in someone else's group by a membership that the policy's text does not show."""
    if proposal.own_groups is None:
        return set()
    return {
        user
        for each in (today, proposed)
        for user, outside in each.outside_groups.items()
        if set(each.policy.person(user, outside).groups) - {*each.policy.person(user).groups, *proposal.own_groups}
    }


def _shortfalls(queue: QueueEffectsView, *, lacks_rounds: bool) -> Iterator[str]:
    if lacks_rounds:
        yield "The time ran out before the differences could be checked against chance. Try a shorter period."
    if queue["played"] < queue["waiting"]:
        yield f"Of the {format_count(queue['waiting'], 'job')} that wait now, {queue['played']} were played."
