"""The form of "Start something", filled in from an earlier job."""

from dibs.core.reasons import Refusal
from dibs.core.resources import RESOURCES
from dibs.web.api import Json
from dibs.web.command_lines import joined, line_of
from dibs.web.forms import Typed
from dibs.web.pages.jobs.figures import typed_terms
from dibs.web.pages.start.form import label_of, offered_for
from dibs.web.visit import Visit


async def typed_like(visit: Visit, job_id: str) -> Typed:
    job = await visit.api.get("/jobs/{}", job_id)
    if job["user"] != visit.me["user"]:  # Or a link could have an administrator run someone else's command.
        raise Refusal("forbidden", f"Job {job_id} is {job['user']}'s. Only its owner can start another like it.")
    fields = typed_terms(job) | await _program(visit, job) | {"directory": job["directory"]}
    fields["profile"] = job["profile"] or ""
    offered = await offered_for(visit, Typed(fields.items()))
    sizes = offered.profile["resources"] if offered.profile else {}
    if offered.limits["may_override"] and any(job["resources"][name] != sizes.get(name) for name in RESOURCES):
        fields["profile"] = ""
    else:
        fields |= dict.fromkeys(RESOURCES, "")
    if job["image"]:
        listed = next((each["name"] for each in offered.images if each["image"] == job["image"]), None)
        fields |= {"listed_image": listed} if listed else {"image": job["image"]}
    if job["time_limit"] == offered.limits["default"]["time_limit"]:
        del fields["time_limit"]
    if not job["retries"]:
        del fields["retries"]
    if len(job["pools"] or ()) == 1 and len(offered.limits["pools"]) > 1:
        fields["pool"] = job["pools"][0]
    if job["nodes"] > 1:
        fields["nodes"] = str(job["nodes"])
    elif job["array"] or job["task"] is not None:
        fields["array"] = await _indexes(visit, job)
    return Typed(fields.items())


async def _program(visit: Visit, job: Json) -> dict[str, str]:
    """If its app has gone or changed, the whole command is still known."""
    for app in await visit.api.get("/apps") if job["app"] else ():
        own = app["command"]
        if (app["name"], app["version"]) == (job["app"], job["app_version"]) and job["command"][: len(own)] == own:
            return {"app": label_of(app), "command": (joined if own else line_of)(job["command"][len(own) :])}
    return {"command": line_of(job["command"])}


async def _indexes(visit: Visit, job: Json) -> str:
    """Empty if they have gaps, which only a listing of them all would show."""
    if job["task"] is not None:
        return str(job["task"])
    (first,) = await visit.api.get("/jobs/{}/tasks", job["id"], after=job["id"], limit=1)
    (last,) = await visit.api.get("/jobs/{}/tasks", job["id"], limit=1)
    if last["task"] - first["task"] + 1 != job["array"]["tasks"]:
        return ""
    return f"{first['task']}-{last['task']}" + (f"%{job['array']['limit']}" if job["array"]["limit"] else "")
