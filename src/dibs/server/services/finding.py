"""Which services someone may see or change. Memory has those that are not over, and the store has the rest."""

from collections.abc import Iterable

from dibs.core.reasons import Refusal
from dibs.core.services.model import Service
from dibs.core.state.model import State
from dibs.server.auth.access import Caller
from dibs.server.auth.naming import the_one_meant
from dibs.server.writer.loop import Writer
from dibs.store.tables import services


def _current(state: State, stored: Iterable[Service]) -> list[Service]:
    return [state.services.get(each.id, each) for each in stored]


def open_to(writer: Writer, caller: Caller, name: str | None = None, *, over_too: bool = True) -> list[Service]:
    stored = services.listed(writer.store, over_too=over_too) if name is None else services.named(writer.store, name)
    person = writer.person(caller.user)
    return [
        each
        for each in _current(writer.state, stored)
        if caller.speaks_for(each.owner) or person.is_in(each.settings.shared_with)
    ]


def find(writer: Writer, caller: Caller, name: str, owner: str | None) -> Service:
    return the_one_meant("service", caller.user, name, owner, lambda name: open_to(writer, caller, name))


def find_own(writer: Writer, caller: Caller, name: str, owner: str | None) -> Service:
    service = find(writer, caller, name, owner)
    if not caller.speaks_for(service.owner):
        raise Refusal("forbidden", f"{service.label} is shared with you to use. Only its owner may change it.")
    if owner is None and service.owner != caller.user:
        raise Refusal("invalid", f"{name} is not yours. To change {service.owner}'s, name it {service.label}.")
    return service


def called(writer: Writer, owner: str, name: str) -> Service | None:
    """Even one that has yet to be committed."""
    found = (*writer.state.services.values(), *services.named(writer.store, name))
    return next((each for each in found if (each.owner, each.name) == (owner, name)), None)


def with_id(writer: Writer, service: int) -> Service | None:
    return writer.state.services.get(service) or services.with_id(writer.store, service)


def as_it_is_now(writer: Writer, service: int) -> Service:
    """Of one that has been found before. None is ever deleted."""
    found = with_id(writer, service)
    assert found is not None
    return found
