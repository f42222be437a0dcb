"""The audit log, in sentences."""

from typing import NamedTuple

from starlette.responses import Response

from dibs.core.reasons import listing
from dibs.core.text.units import format_duration
from dibs.web.addresses import url
from dibs.web.api import Json
from dibs.web.pages.admin.parts import parts_of
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()

PAGE = 50
KINDS = {
    "policy": "The policy",
    "job": "Jobs",
    "service": "Services",
    "project": "Projects",
    "node": "Nodes",
    "token": "Tokens",
    "session": "Signing in",
    "server": "Servers",
}
_DEEDS = {
    "policy.apply": "applied",
    "policy.rollback": "rolled back to {source}, making",
    "job.submit": "submitted",
    "job.cancel": "cancelled",
    "job.suspend": "suspended",
    "job.resume": "resumed",
    "job.retry": "retried",
    "job.update": "changed",
    "service.start": "started",
    "service.update": "changed",
    "service.apply": "applied",
    "service.scale": "scaled",
    "service.stop": "stopped",
    "service.mark": "marked replica {replica} of",
    "service.share": "shared",
    "service.unshare": "took back a share of",
    "service.open": "opened",
    "project.apply": "saved",
    "project.set": "changed",
    "project.run": "ran",
    "project.share": "shared",
    "project.unshare": "took back a share of",
    "project.delete": "deleted",
    "node.drain": "drained",
    "node.resume": "resumed",
    "node.forget": "forgot",
    "token.create": "created",
    "token.expire": "brought forward the end of",
    "token.revoke": "revoked",
    "session.begin": "signed in",
    "server.recover": "found that server {name} could save again",
    "server.restore": "restored the site from {source}",
    "server.stop": "stopped server {name}",
}
_WHOLE_IN_THE_DEED = ("session", "server")
_DETAILS = {
    "changes": "Changed {}.",
    "fields": "Changed {}.",
    "steps": "Steps: {}.",
    "jobs": "Jobs: {}.",
    "replicas": "Wanted: {}.",
    "remove": "To go: {}.",
    "revision": "Its replicas are tasks of job {}.",
    "cost": "Removal cost: {}.",
    "shared_with": "Now shared with {}.",
    "to": "With {}.",
    "names": "From {}.",
    "identity": "As {} at the provider.",
}


class Sentence(NamedTuple):
    """What follows the name of whoever did it."""

    deed: str
    thing: str
    address: str | None
    notes: list[str]


def sentence_of(line: Json) -> Sentence:
    """An action that is not known here is shown by its own name."""
    action, subject, details = line["action"], line["subject"], line["details"]
    kind = action.partition(".")[0]
    blanks = dict.fromkeys(("source", "replica", "name"), "")
    deed = _DEEDS[action].format_map(blanks | details | {"subject": subject}) if action in _DEEDS else action
    thing = f"version {subject} of the policy" if kind == "policy" else f"{kind} {subject}"
    if action in _DEEDS and kind in _WHOLE_IN_THE_DEED:
        thing = ""
    return Sentence(deed, thing, _address(action, kind, subject), _notes(line, kind))


def _address(action: str, kind: str, subject: str) -> str | None:
    if action in ("project.delete", "node.forget"):
        return None
    if kind in ("service", "project") and "/" in subject:
        return url(f"/{kind}s/{{}}/{{}}", *subject.split("/", 1))
    pattern = {"policy": "/admin/history/{}", "job": "/jobs/{}", "node": "/nodes/{}"}.get(kind)
    return pattern and url(pattern, subject)


def _notes(line: Json, kind: str) -> list[str]:
    details = {name: value for name, value in line["details"].items() if value not in (None, [])}
    notes = [f"It is {details['user']}'s."] if details.get("user", line["by"]) != line["by"] else []
    notes += [text.format(_some(details[name])) for name, text in _DETAILS.items() if name in details]
    if kind == "token" and "name" in details:
        notes.append(f"Named {details['name']}.")
    if "expires" in details:
        notes.append(f"To end {_after(details['expires'] - line['at'])}.")
    if "deadline" in details:
        notes.append(f"Busy work to be interrupted {_after(details['deadline'])}.")
    if "protected" in details:
        notes.append("Protected." if details["protected"] else "No longer protected.")
    return notes


def _after(seconds: float) -> str:
    return f"after {format_duration(seconds)}" if seconds > 0 else "at once"


def _some(value: object) -> str:
    return listing(value, most=5) if isinstance(value, list) else str(value)


@router.get("/admin/audit")
async def audit(visit: Visit) -> Response:
    parts, filters = await parts_of(visit), visit.query.given("user", "kind", "subject")
    lines = await visit.api.get("/audit", before=visit.query.number("before") or None, limit=PAGE + 1, **filters)
    return visit.page(
        "admin/audit.html",
        parts=parts,
        kinds=KINDS,
        filters=filters,
        lines=[(line, sentence_of(line)) for line in lines[:PAGE]],
        older=lines[PAGE - 1]["id"] if len(lines) > PAGE else None,
    )
