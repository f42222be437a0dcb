"""Finding an app in the catalogue."""

import re
from functools import lru_cache

from dibs.core.policy.model import App, Policy
from dibs.core.policy.people import Person
from dibs.core.reasons import Refusal, listing, suggestion_among


@lru_cache(maxsize=4096)
def version_order(version: str) -> tuple[tuple[int, int | str], ...]:
    """1.9 < 1.10-rc1 < 1.10 = v1.10.0. No version at all is the lowest."""
    if not version:
        return ()
    text = re.sub(r"^v?([0-9]+(?:\.[0-9]+)*?)(?:\.0+)*(?![.0-9])", r"\1", version.lower())
    parts = re.findall(r"[0-9]+|[^\W0-9_]+", text)
    return (*((2, int(part)) if part.isascii() and part.isdigit() else (0, part) for part in parts), (1, 0))


def find_app(policy: Policy, person: Person, wanted: str) -> App:
    """`solver@2.1` is that version, and `solver` is the newest that the person may run."""
    versions = versions_named_by(policy, wanted, person)
    if app := next((app for app in versions if person.is_in(app.audience)), None):
        return app
    audience = listing(versions[0].audience)
    message = f"{person.name} may not run {versions[0].label}: it is for {audience or 'nobody'}."
    raise Refusal("not_permitted", message, app=versions[0].name)


def versions_named_by(policy: Policy, wanted: str, person: Person) -> tuple[App, ...]:
    name, _, version = (part.strip() for part in wanted.partition("@"))
    if name not in policy.apps:
        hint = suggestion_among(name, list(dict.fromkeys(app.name for app in apps_for(policy, person))), "apps")
        raise Refusal("unknown_app", f"There is no app called {name}. {hint}", app=name)
    versions = policy.apps[name]
    found = tuple(app for app in versions if not version or version_order(app.version) == version_order(version))
    if not found:
        message = f"There is no {name}@{version}. The catalogue has {listing([app.label for app in versions])}."
        raise Refusal("unknown_app", message, app=name)
    return found


def apps_for(policy: Policy, person: Person) -> list[App]:
    return [app for versions in policy.apps.values() for app in versions if person.is_in(app.audience)]
