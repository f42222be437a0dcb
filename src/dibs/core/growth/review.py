"""Follows each pass of the real state, and of no fork. What it decides is in `state.comings` and the drains."""

import math

from dibs.core.events import Decision
from dibs.core.growth import raising, shrinking
from dibs.core.growth.model import is_given_back
from dibs.core.state.model import State

PLAN_EVERY = 2  # Seconds. A plan copies the state, and a node takes minutes to come.


def review_growth(state: State, *, is_blind: bool = False) -> list[Decision]:
    """`is_blind` while a cluster's engine is away: its nodes would all seem to be missing."""
    comings = state.comings
    comings.due = math.inf
    if not (state.policy.sources or comings.raises or any(map(is_given_back, state.drains.values()))):
        return []
    if is_blind:
        comings.due = state.now + PLAN_EVERY
        return []
    shrinking.follow_those_given_back(state)
    raising.follow_raises(state)
    if state.now >= comings.planned + PLAN_EVERY:
        comings.planned = state.now
        raising.raise_what_is_wanted(state)
    else:
        comings.due = comings.planned + PLAN_EVERY
    shrinking.give_back_the_idle(state)
    comings.due = min([comings.due, *raising.deadlines(state), *shrinking.deadlines(state)])
    if state.changed_nodes:
        comings.due = state.now  # For the pass that a node's return to service calls for.
    return state.take_decisions()
