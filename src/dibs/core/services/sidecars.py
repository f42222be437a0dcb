"""A replica's processes are placed together, so the scheduler and the rules see one request for them all."""

from collections.abc import Mapping
from typing import Any, cast

from dibs.core.admission.requests import Choice, resolve_terms
from dibs.core.admission.terms import describe_figure
from dibs.core.events import Changes
from dibs.core.jobs.model import Terms
from dibs.core.policy.people import Person
from dibs.core.reasons import Refusal
from dibs.core.resources import Request
from dibs.core.state.model import State
from dibs.core.text.units import LEAST_MEMORY, MIB

SIDECAR_DEFAULTS: dict[str, Any] = {"cpu": 100, "memory": 128 * MIB}
LEAST_FOR_THE_MAIN_PROCESS = {"cpu": 10, "memory": LEAST_MEMORY}

Sidecars = Mapping[str, Mapping[str, Any]]  # By name: its command, and the cpu and memory that were chosen.


def terms_with_sidecars(
    state: State, person: Person, name: str, asked: Changes, choice: Choice, sidecars: Sidecars
) -> Terms:
    """They are added to what the main process asks for, but a profile is a size for the whole, and holds them."""
    alone = resolve_terms(state, person, name, asked, choice)
    if not sidecars:
        return alone
    extra = {key: sum(each.get(key, usual) for each in sidecars.values()) for key, usual in SIDECAR_DEFAULTS.items()}
    together: dict[str, Any] = dict(asked)
    for key, amount in extra.items():
        own = getattr(alone.request, key)
        if alone.profile is None or key in asked:
            together[key] = own + amount
        elif own - amount < LEAST_FOR_THE_MAIN_PROCESS[key]:
            message = f"Its side-cars take {describe_figure(key, amount)}, which leaves too little of profile"
            raise Refusal("invalid", f"{message} {alone.profile} for the main process. Choose a larger one.")
        if f"{key}_limit" in asked:
            together[f"{key}_limit"] += amount
    try:
        return resolve_terms(state, person, name, cast(Changes, together), choice)
    except Refusal as refusal:
        reason, size = refusal.reason, Request(extra["cpu"], extra["memory"]).describe()
        raise Refusal(reason.code, f"{reason.message} That includes {size} for side-cars.", **reason.details) from None
