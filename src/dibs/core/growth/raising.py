"""Asking for nodes, and seeing whether they come."""

from collections.abc import Iterator

from dibs.core.accounting.metering import ticks
from dibs.core.growth.model import Raise
from dibs.core.growth.planning import MOST_AT_ONCE, Use, plan
from dibs.core.growth.setbacks import give_up
from dibs.core.scheduling.obstacles import obstacle
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.state.model import State
from dibs.core.text.units import DAY, format_duration

STILL_COUNTS_FOR = DAY


def follow_raises(state: State) -> None:
    comings, sources = state.comings, state.policy.sources
    for number in sorted(comings.raises, key=lambda number: comings.raises[number].overdue):
        asked = comings.raises[number]
        if asked.node_type not in sources or not sources[asked.node_type].type.most:
            _drop(state, number)
        elif arrival := _answer_to(state, asked):
            _drop(state, number)
            for other in comings.raises.values():
                if other.node_type == asked.node_type:
                    comings.raises[other.number] = other._replace(known=other.known | {arrival})
        elif state.now >= _deadline(state, asked):
            _time_out(state, asked)
    comings.setbacks = {name: setback for name, setback in comings.setbacks.items() if setback.until > state.now}


def _deadline(state: State, asked: Raise) -> float:
    return asked.since + state.policy.sources[asked.node_type].growth.raise_within + asked.overdue * STILL_COUNTS_FOR


def _time_out(state: State, asked: Raise) -> None:
    if asked.overdue:
        _drop(state, asked.number)
        return
    growth = state.policy.sources[asked.node_type].growth
    message = f"No node of type {asked.node_type} came within {format_duration(growth.raise_within)}."
    give_up(state, asked.number, message)
    if growth.raise_command:
        state.comings.raises[asked.number] = asked._replace(overdue=True)


def _answer_to(state: State, asked: Raise) -> str | None:
    of_the_type = (node for node in state.nodes.values() if node.spec.type == asked.node_type)
    return next(
        (node.spec.name for node in of_the_type if node.takes_new_work and node.spec.name not in asked.known), None
    )


def _drop(state: State, number: int) -> None:
    del state.comings.raises[number]
    state.unsaved.raises = True


def raise_what_is_wanted(state: State) -> None:
    comings, uses = state.comings, plan(state)
    comings.destined = {}
    for use in uses:
        comings.destined |= dict.fromkeys(use.jobs, use.number or _ask_for(state, use))
    for number in comings.raises.keys() - comings.destined.values():
        if not state.policy.sources[comings.raises[number].node_type].growth.raise_command:  # That cannot be undone.
            _drop(state, number)
    if sum(use.number is None for use in uses) >= MOST_AT_ONCE:
        comings.due = state.now
    _log_changed_reasons(state)


def _ask_for(state: State, use: Use) -> int:
    comings = state.comings
    present = frozenset(name for name, node in state.nodes.items() if node.spec.type == use.node_type)
    siblings = (each.known for each in comings.raises.values() if each.node_type == use.node_type)
    number = max([ticks(state.now), *comings.raises]) + 1  # From the time, so that none is ever used twice.
    known = (next(siblings, present) & present) - comings.switched_off
    comings.raises[number] = Raise(number, use.node_type, state.now, known, *use.request[:3])
    state.unsaved.raises = True
    return number


def _log_changed_reasons(state: State) -> None:
    outlooks = Outlooks(state)
    for job in list(state.queue.heads()):
        code = job.reason and job.reason.code
        is_concerned = job.id in state.comings.destined or code in ("awaiting_node", "raise_failed")
        if is_concerned and (reason := obstacle(state, job, outlooks)).code != code:
            state.record(job, "waiting", reason, job.state)


def deadlines(state: State) -> Iterator[float]:
    yield from (_deadline(state, asked) for asked in state.comings.raises.values())
    yield from (setback.until for setback in state.comings.setbacks.values())
