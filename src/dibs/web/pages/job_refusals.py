"""Which field of a job's form a refusal is about, where the API's answer does not name one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from dibs.core.reasons import Refusal
from dibs.core.resources import RESOURCES
from dibs.core.terms import figure_in_json
from dibs.core.units import parse_cpu, parse_gpu, parse_memory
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
def refusals_at_fields(body: Json) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        if (field := _field_of(refused, body)) is None:
            raise
        message = _FOR_A_TERMINAL.sub("", refused.reason.message)
        raise refusal_at("profile" if "profile" in body and field in RESOURCES else field, message) from None


def _field_of(refusal: Refusal, body: Json) -> str | None:
    code, details = refusal.reason.code, dict[str, Json](refusal.reason.details)
    if "problems" in details:
        return None
    if "resource" in details:
        return str(details["resource"]).replace("cpu_limit", "cpu").replace("memory_limit", "memory")
    if "most_nodes" in details:
        return "nodes"
    if "largest" in details:
        asked = details.get("asked") or _sizes_in(body)
        return next((name for name in RESOURCES if asked.get(name, 0) > details["largest"][name]), None)
    if code in ("invalid", "not_permitted", "unsupported"):
        return next(
            (field for said, field in _FIELD_OF_WORDING.items() if re.search(said, refusal.reason.message)), None
        )
    return _FIELD_OF_CODE.get(code)


def _sizes_in(body: Json) -> Json:
    parsers = {"cpu": parse_cpu, "memory": parse_memory, "gpu": parse_gpu}
    return {name: figure_in_json(name, parse(str(body[name]))) for name, parse in parsers.items() if name in body}
