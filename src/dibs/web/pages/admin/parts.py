"""What every page of Administration starts from."""

from dibs.core.reasons import Refusal
from dibs.web.api import Json, Refused
from dibs.web.visit import Visit


async def parts_of(visit: Visit) -> Json:
    """The groups and pools that the visitor administers."""
    try:
        return await visit.api.get("/internal/policy/parts")
    except Refused as refused:
        if refused.reason.code != "forbidden":
            raise
        raise Refusal("forbidden", "This is for those who administer the site, a group or a pool.") from None


def own_entry(parts: Json, kind: str, name: str) -> Json:
    """`kind` is group or pool."""
    found = next((each for each in parts[f"{kind}s"] if each["name"] == name), None)
    if found is None:
        raise Refusal("not_found", f"You administer no {kind} called {name}.")
    return found


async def text_of_version(visit: Visit, number: int) -> str:
    """Always by number: reading the latest would count as having seen it, for `dibs policy apply`."""
    return str((await visit.api.get("/policy", version=number))["text"])
