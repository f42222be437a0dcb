"""The part of a form that sizes a worker or a step. Its defaults and maxima follow the app and the profile."""

from contextlib import suppress

from starlette.responses import Response

from dibs.web.api import Json, Refused
from dibs.web.forms import Form
from dibs.web.routing import Router
from dibs.web.visit import Visit

FIGURES = ("cpu", "memory", "gpu", "time_limit")

router = Router()


async def size_context(visit: Visit, form: Form, user: str, app: str | None, profile: str | None) -> dict[str, Json]:
    """`app` and `profile` count unless the form has others."""
    limits = await _limits(visit, user, form.value("app", app), form.value("profile", profile))
    return {"limits": limits, "profiles": await visit.api.get("/profiles")}


async def _limits(visit: Visit, user: str, app: object, profile: object) -> Json:
    """What was saved may have left the policy since, and the form is how to mend that."""
    for choice in {"app": app, "profile": profile}, {"app": app}:
        with suppress(Refused):
            return await visit.api.get("/limits", user=user, **choice)
    return await visit.api.get("/limits", user=user)


@router.post("/services/bounds")
async def preview_bounds(visit: Visit) -> Response:
    typed = visit.form
    limits = await _limits(visit, typed.text("user"), typed.text("app"), typed.text("profile"))
    figures = [name for name in FIGURES if name in typed]
    return visit.page("services/bounds.html", form=Form(typed.text("_form"), typed), limits=limits, figures=figures)
