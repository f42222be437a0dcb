"""Which services someone may see or change. Memory has those that are not over, and the store has the rest."""

from collections.abc import Iterable

from dibs.core.reasons import Refusal
from dibs.core.services import Service
from dibs.core.state import State
from dibs.server.access import Caller
from dibs.server.engine import Engine
from dibs.server.naming import the_one_meant
from dibs.store import services


def _current(state: State, stored: Iterable[Service]) -> list[Service]:
    return [state.services.get(each.id, each) for each in stored]


def open_to(engine: Engine, caller: Caller, name: str | None = None, *, over_too: bool = True) -> list[Service]:
    stored = services.listed(engine.store, over_too=over_too) if name is None else services.named(engine.store, name)
    person = engine.person(caller.user)
    return [
        each
        for each in _current(engine.state, stored)
        if caller.speaks_for(each.owner) or person.is_in(each.settings.shared_with)
    ]


def find(engine: Engine, caller: Caller, name: str, owner: str | None) -> Service:
    return the_one_meant("service", caller.user, name, owner, lambda name: open_to(engine, caller, name))


def find_own(engine: Engine, caller: Caller, name: str, owner: str | None) -> Service:
    service = find(engine, caller, name, owner)
    if not caller.speaks_for(service.owner):
        raise Refusal("forbidden", f"{service.label} is shared with you to use. Only its owner may change it.")
    if owner is None and service.owner != caller.user:
        raise Refusal("invalid", f"{name} is not yours. To change {service.owner}'s, name it {service.label}.")
    return service


def called(engine: Engine, owner: str, name: str) -> Service | None:
    """Even one that has yet to be committed."""
    found = (*engine.state.services.values(), *services.named(engine.store, name))
    return next((each for each in found if (each.owner, each.name) == (owner, name)), None)


def with_id(engine: Engine, service: int) -> Service | None:
    return engine.state.services.get(service) or services.with_id(engine.store, service)


def as_it_is_now(engine: Engine, service: int) -> Service:
    """Of one that has been found before. None is ever deleted."""
    found = with_id(engine, service)
    assert found is not None
    return found
