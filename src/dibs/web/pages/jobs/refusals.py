"""Which field of a job's form a refusal is about, where the form's fields are not quite the API's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from dibs.core.admission.terms import RESERVATION_OF
from dibs.core.reasons import Reason
from dibs.core.resources import RESOURCES
from dibs.web.api import Json, Refused
from dibs.web.forms import refusal_at

_FIELD_OF_CODE = {
    "already_running": "name",
    "capacity_held": "time_limit",
    **dict.fromkeys(("unknown_job", "dependency_failed", "dependency_cycle"), "after"),
}
# A back end says only in a sentence what is wrong with a program.
_FIELD_OF_WORDING = {
    r"^The directory |is not a directory": "directory",
    r"\b(program|command|interpreter)\b|PATH|not executable|Only a shell": "command",
}


@contextmanager
def refusals_at_fields(body: Json) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        if "problems" in refused.reason.details or (field := _field_of(refused.reason)) is None:
            raise
        raise refusal_at(
            "profile" if "profile" in body and field in RESOURCES else field, refused.reason.message
        ) from None


def _field_of(reason: Reason) -> str | None:
    if named := str(reason.details.get("resource") or reason.details.get("setting") or ""):
        return RESERVATION_OF.get(named, named)
    if reason.code == "invalid":
        return next((field for said, field in _FIELD_OF_WORDING.items() if re.search(said, reason.message)), None)
    return _FIELD_OF_CODE.get(reason.code)
