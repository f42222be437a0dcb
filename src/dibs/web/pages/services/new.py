"""Starting a worker pool."""

from starlette.responses import Response

from dibs.core.reasons import Refusal
from dibs.documents.policy_fields import split_command
from dibs.web.addresses import url
from dibs.web.forms import Typed, refusal_at
from dibs.web.pages.services.sizes import FIGURES, size_context
from dibs.web.pages.services.words import refusals_reworded, reworded
from dibs.web.routing import Router
from dibs.web.visit import Visit

_AS_TYPED = (
    *("app", "profile", *FIGURES, "replicas", "directory"),
    *("health_command", "min_replicas", "max_replicas", "busy_share"),
)

router = Router()


@router.get("/services/new")
async def new_pool(visit: Visit) -> Response:
    apps = {app["name"]: app["name"] for app in await visit.api.get("/apps") if not app["listen"]}
    size = await size_context(visit, visit.form_named("pool"), visit.me["user"], None, None)
    return visit.page("services/new.html", apps=list(apps.items()), **size)


@router.post("/services/new")
async def start_pool(visit: Visit) -> Response:
    typed = visit.form
    variables = [line.strip() for line in typed.raw("env").split("\n") if line.strip()]
    body = {"name": typed.text("name"), "command": _command_in(typed), "env": variables, **typed.given(*_AS_TYPED)}
    try:
        with refusals_reworded():
            service = await visit.api.post("/services", body=body)
    except Refusal as refusal:
        if refusal.reason.code == "already_running":
            raise refusal_at("name", refusal.reason.message) from None
        raise
    address, warnings = url("/services/{}/{}", service["owner"], service["name"]), map(reworded, service["notices"])
    return visit.go_to(address, f"{service['name']} is started.", warnings=list(warnings))


def _command_in(typed: Typed) -> object:
    if not typed.given("command", "app"):  # Or the API would start a stopped service of that name as it was.
        raise refusal_at("command", "Say what each worker runs.")
    try:
        return split_command(typed.text("command"))
    except ValueError as error:
        raise refusal_at("command", str(error)) from None
