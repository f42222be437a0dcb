"""Signing in with a link, and signing out."""

from starlette.responses import Response

from dibs.core.reasons import Refusal
from dibs.web.addresses import local
from dibs.web.api import Api
from dibs.web.guards import SESSION_COOKIE
from dibs.web.routing import Router, is_signed_in
from dibs.web.visit import Visit

router = Router()


@router.get_for_anyone("/sign-in")
async def sign_in(visit: Visit) -> Response:
    ticket, going_to, problem = visit.query.text("ticket"), local(visit.query.text("next")), None
    if ticket and visit.request.method == "GET":  # A link checker's HEAD should not spend it.
        try:
            return await _take_up(visit, await visit.host.redeem(ticket), going_to)
        except Refusal as refusal:
            problem = refusal.reason.message
    if await is_signed_in(visit):
        return visit.go_to(going_to, warnings=[f"{problem} You are still {visit.me['user']}."] if problem else [])
    response = visit.page("sign_in.html", problem=problem, provider=visit.host.provider, going_to=going_to)
    response.status_code = 401 if problem else 200
    return response


async def _take_up(visit: Visit, session: str, going_to: str) -> Response:
    """Or a link on another site could turn the browser into someone else's, who would get whatever is typed next."""
    other = (await Api(visit.host, session).get("/me"))["user"]
    if await is_signed_in(visit) and other != visit.me["user"]:
        return visit.page("switch_user.html", other=other, session=session, going_to=going_to)
    return visit.signed_in(session, going_to)


@router.post("/switch-user")
async def switch_user(visit: Visit) -> Response:
    await visit.host.sign_out(visit.session)
    return visit.signed_in(visit.form.text("session"), visit.form.text("next"))


@router.post("/sign-out")
async def sign_out(visit: Visit) -> Response:
    await visit.host.sign_out(visit.session)
    response = visit.go_to("/sign-in")
    visit.cookies.drop(response, SESSION_COOKIE)
    return response
