"""Which field of a job's form a refusal is about, where the API's answer does not name one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from dibs.core.reasons import Refusal
from dibs.core.resources import RESOURCES
from dibs.web.api import Json, Refused
from dibs.web.forms import refusal_at

_FIELD_OF_CODE = {
    "already_running": "name",
    "capacity_held": "time_limit",
    **dict.fromkeys(("unknown_job", "dependency_failed", "dependency_cycle"), "after"),
}
_FIELD_OF_WORDING = {
    r"^The directory |is not a directory": "directory",
    r"\b(program|command|interpreter)\b|PATH|not executable|Only a shell": "command",
    r"\bimage\b": "image",
}
# The server's advice for a terminal, where the form has a field instead.
_FOR_A_TERMINAL = re.compile(r" (Put one after --|`dibs [a-z ]+` (lists|shows)|Leave out --immediate).*")


@contextmanager
def refusals_at_fields(*, has_profile: bool = False) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        if (field := _field_of(refused)) is None:
            raise
        message = _FOR_A_TERMINAL.sub("", refused.reason.message)
        raise refusal_at("profile" if has_profile and field in RESOURCES else field, message) from None


def _field_of(refusal: Refusal) -> str | None:
    code, details = refusal.reason.code, dict[str, Json](refusal.reason.details)
    if "problems" in details:
        return None
    if "resource" in details:
        return str(details["resource"]).replace("cpu_limit", "cpu").replace("memory_limit", "memory")
    if "most_nodes" in details:
        return "nodes"
    if "largest" in details and "asked" in details:
        return next((name for name in RESOURCES if details["asked"][name] > details["largest"][name]), None)
    if code in ("invalid", "not_permitted", "unsupported"):
        return next(
            (field for said, field in _FIELD_OF_WORDING.items() if re.search(said, refusal.reason.message)), None
        )
    return _FIELD_OF_CODE.get(code)
