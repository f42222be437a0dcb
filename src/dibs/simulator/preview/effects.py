"""The whole comparison, within a time limit."""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from dibs.core.policy.model import Policy
from dibs.core.state import State
from dibs.core.units import format_count, format_duration
from dibs.documents.preview_views import EffectsView, QueueView
from dibs.simulator.history import workload_from
from dibs.simulator.past_runs import RunTimes
from dibs.simulator.preview.harms import gathered, newly_refused, newly_stopped, refusals_in
from dibs.simulator.preview.queue import Groups, queue_under
from dibs.simulator.preview.replaying import Wait, play, play_shaken, waits_in
from dibs.simulator.preview.waits import compared
from dibs.simulator.scenario import Scenario
from dibs.store.past_records import History

ROUNDS_NEEDED, MOST_ROUNDS = 3, 6
QUICK = 8  # Seconds within which rounds beyond those needed are worth waiting for.
SHARE_FOR_THE_QUEUE = 0.2

REFUSED_ANYWAY = "today's policy and nodes would refuse them"


class Proposal(NamedTuple):
    policy: Policy
    outside_groups: Groups  # Under it.
    own_groups: Collection[str] | None  # Of whoever asks, unless they administer the whole site.


def effects_of(proposal: Proposal, state: State, history: History, deadline: float) -> EffectsView:
    """The deadline is on `time.monotonic`."""
    began, workload = time.monotonic(), workload_from(history, state.policy)
    today = workload.scenario
    proposed = replace(today, policy=proposal.policy, outside_groups=proposal.outside_groups)

    def share(part: float) -> float:
        return time.monotonic() + part * (deadline - time.monotonic())

    groups = today.outside_groups, proposed.outside_groups
    queue = queue_under(state, RunTimes(history["submissions"]), proposal.policy, groups, share(SHARE_FOR_THE_QUEUE))

    started, pair = time.monotonic(), play(today, proposed, share(1 / (ROUNDS_NEEDED + 0.5)))
    until, rounds, takes = pair.until, [waits_in(pair)], time.monotonic() - started
    veiled = _veiled(proposal, today, proposed)
    refused, stopped = (gathered(harms(pair), pair.after, veiled) for harms in (newly_refused, newly_stopped))
    left_out = dict(workload.skipped)
    if anyway := sum(1 for _ in refusals_in(pair.before)):
        left_out[REFUSED_ANYWAY] = anyway
    jobs = sum(not life.job.follows for life in pair.before.lives.values()) - anyway
    del pair

    differs = any(wait.before != wait.after for wait in rounds[0])
    while differs and len(rounds) < (MOST_ROUNDS if time.monotonic() + takes < began + QUICK else ROUNDS_NEEDED):
        if (waits := _another_round(today, proposed, len(rounds), until, deadline)) is None:
            break
        rounds.append(waits)

    notes = [*_shortfalls(history, until, queue, lacks_rounds=differs and len(rounds) < ROUNDS_NEEDED)]
    if proposal.policy.reserve != state.policy.reserve:
        notes.append("The nodes have today's size in both replays, so the change to `reserve` does not show.")
    first = today.arrivals[0].at if today.arrivals else history["since"]
    return {
        "replay": {"since": first, "until": until, "jobs": jobs, "rounds": len(rounds), "left_out": left_out},
        "everyone": next(iter(compared(rounds, lambda _: ["everyone"])), None),
        "groups": compared(rounds, _groups_in_either(proposal, today, proposed)),
        "people": compared(rounds, lambda user: [user]),
        "refused": refused,
        "stopped": stopped,
        "queue": queue,
        "notes": notes + workload.assumed,
    }


def _another_round(today: Scenario, proposed: Scenario, seed: int, until: float, deadline: float) -> list[Wait] | None:
    pair = play_shaken(today, proposed, seed, until, deadline)
    return waits_in(pair) if pair.until == until else None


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


def _shortfalls(history: History, until: float, queue: QueueView, *, lacks_rounds: bool) -> Iterator[str]:
    if until < history["until"]:
        yield f"The time ran out, so the last {format_duration(history['until'] - until)} were not replayed."
    if lacks_rounds:
        yield "The time ran out before the differences could be checked against chance. Try a shorter period."
    if queue["played"] < queue["waiting"]:
        yield f"Of the {format_count(queue['waiting'], 'job')} that wait now, {queue['played']} were played."
