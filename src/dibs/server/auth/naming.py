"""Finding a project or a service by its name, which several people may each have used."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from dibs.core.projects import Project
from dibs.core.reasons import Refusal, listing, suggestion_among
from dibs.core.services.model import Service

Owned = TypeVar("Owned", Project, Service)


def the_one_meant(
    kind: str, user: str, name: str, owner: str | None, open_to_them: Callable[[str | None], Iterable[Owned]]
) -> Owned:
    """With no owner named: the user's own, or else the only one of that name that is open to them."""
    found = [each for each in open_to_them(name) if owner in (None, each.owner)]
    found = [each for each in found if each.owner == user] or found
    if len(found) > 1:
        raise Refusal("invalid", f"Say which: {listing([each.label for each in found], word='or')}.")
    if not found:
        known = [each.name if each.owner == user else each.label for each in open_to_them(None)]
        wanted = f"{owner}/{name}" if owner else name
        hint = suggestion_among(wanted, known, f"{kind}s")
        raise Refusal(f"unknown_{kind}", f"{user} has no {kind} called {wanted}. {hint}")
    return found[0]
