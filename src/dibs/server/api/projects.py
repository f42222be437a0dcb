"""Routes under /projects."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from dibs.documents.fields import Document, Name, Truth
from dibs.documents.projects.spec import StepChange
from dibs.documents.projects.views import BriefProjectView, ProjectTextView, ProjectView, SavedProjectView, SharingView
from dibs.server.api.call import Call, Owner, Recipients
from dibs.server.api.paging import LimitOrAll, Skip
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.api.services import view_of
from dibs.server.jobs import reading
from dibs.server.projects import running
from dibs.server.projects.reading import brief_view, full_view, text_view
from dibs.server.request_limits.sizes import FileText
from dibs.server.services.reading import StoredServiceView

router = router_for("projects", "/projects")


class ProjectText(Document):
    text: FileText
    file_name: Name = "project"
    replaces: str | None = Field(
        None, description="The only project that it may replace, or '' for none. Default: any."
    )


class Sharing(Recipients):
    dry_run: Truth = Field(False, description="Only report.")


class StepJobView(reading.StoredJobView):
    step: str


class StepServiceView(StoredServiceView):
    step: str


class RunView(TypedDict):
    jobs: list[StepJobView]
    services: list[StepServiceView]
    notices: list[str]


@router.get("", response_model=list[ProjectView] | list[BriefProjectView])
async def list_projects(
    call: Call,
    brief: Annotated[bool, Query(description="Leaves out the steps.")] = False,
    skip: Skip = 0,
    limit: LimitOrAll = None,
) -> Response:
    """The caller's own, and then those that are shared with them, each by name."""
    writer, caller = call.writer, call.caller
    found = call.projects.page_for(caller, skip, limit)
    return reply(
        [brief_view(writer, caller, each) if brief else full_view(writer, caller, each, call.user) for each in found]
    )


@router.put("", response_model=SavedProjectView)
async def apply_project(call: Call, project: ProjectText) -> Response:
    """Saves it as the caller's, in place of any of theirs with the same name. Whom it is shared with is kept."""
    return reply(await call.projects.apply(call.caller, project.text, project.file_name, project.replaces))


@router.get("/{name}", response_model=ProjectView | ProjectTextView)
async def show_project(
    call: Call,
    name: str,
    owner: Owner = None,
    text: Annotated[bool, Query(description="Gives it as a file's text, in place of the steps.")] = False,
) -> Response:
    """With what the caller would get for each step, or why they could not."""
    writer, caller = call.writer, call.caller
    project = call.projects.find(caller, name, owner)
    return reply(await text_view(writer, caller, project) if text else full_view(writer, caller, project, call.user))


@router.delete("/{name}", response_model=ProjectView)
async def delete_project(call: Call, name: str, owner: Owner = None) -> Response:
    """Jobs that it has started go on."""
    return reply(await call.projects.delete(call.caller, name, owner))


@router.patch("/{name}/steps/{step}", response_model=SavedProjectView)
async def set_step(call: Call, name: str, step: str, change: StepChange, owner: Owner = None) -> Response:
    """Changes what is given and keeps the rest. A new `app` keeps the overrides, even those now over a limit."""
    return reply(await call.projects.set(call.caller, name, owner, step, change))


@router.post("/{name}/run", status_code=201, response_model=RunView)
async def run_project(call: Call, name: str, request: running.RunRequest, owner: Owner = None) -> Response:
    """Starts a job or a service for every step, or for none, as the caller and under the caller's limits."""
    writer, caller = call.writer, call.caller
    jobs, services, notices = await running.run(writer, caller, call.projects.find(caller, name, owner), request)
    views = reading.job_views(writer, caller, reading.entries(writer, list(jobs.values())))
    started = {
        "jobs": [{**view, "step": step} for step, view in zip(jobs, views, strict=True)],
        "services": [{**view_of(call, service), "step": step} for step, service in services.items()],
    }
    return reply({**started, "notices": notices}, 201)


@router.post("/{name}/share", response_model=SharingView)
async def share_project(call: Call, name: str, sharing: Sharing, owner: Owner = None) -> Response:
    """Reports, for each person and step, what they may not run or afford and what they would get instead."""
    return reply(await call.projects.share(call.caller, name, owner, sharing.people, sharing.dry_run))


@router.post("/{name}/unshare", response_model=ProjectView)
async def unshare_project(call: Call, name: str, recipients: Recipients, owner: Owner = None) -> Response:
    return reply(await call.projects.unshare(call.caller, name, owner, recipients.people))
