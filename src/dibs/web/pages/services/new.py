"""Starting a worker pool."""

from starlette.responses import Response

from dibs.web.addresses import url
from dibs.web.api import Refused
from dibs.web.command_lines import words_of_arguments, words_of_command
from dibs.web.forms import Typed, refusal_at
from dibs.web.pages.jobs.refusals import refusals_at_fields
from dibs.web.pages.services.sizes import size_context
from dibs.web.routing import Router
from dibs.web.visit import Visit

_AS_TYPED = (
    *("app", "profile", "cpu", "memory", "gpu", "replicas", "directory"),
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
    typed, name = visit.form, visit.form.text("name")
    variables = [line.strip() for line in typed.raw("env").split("\n") if line.strip()]
    body = {"name": name, "command": await _command_in(visit, typed), "env": variables, **typed.given(*_AS_TYPED)}
    with refusals_at_fields(body):
        try:
            service = await visit.api.post("/services", body=body)
        except Refused as refused:
            if refused.reason.code == "already_running":
                raise refusal_at("name", f"You are already running {name}. Choose another name.") from None
            raise
    address = url("/services/{}/{}", service["owner"], service["name"])
    return visit.go_to(address, f"{name} is started.", warnings=service["notices"])


async def _command_in(visit: Visit, typed: Typed) -> list[str]:
    if not typed.given("command", "app"):  # Or the API would start a stopped service of that name as it was.
        raise refusal_at("command", "Say what each worker runs.")
    app = await visit.api.get("/apps/{}", typed.text("app")) if typed.text("app") else None
    try:
        if app and app["command"]:
            return words_of_arguments(typed.text("command"))
        return words_of_command(typed.text("command"), in_an_image=bool(app))
    except ValueError as error:
        raise refusal_at("command", str(error)) from None
