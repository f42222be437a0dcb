"""The route behind `dibs doctor`."""

from pathlib import Path

from fastapi import Request, Response

from dibs.home import Home
from dibs.server.api.call import Call
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.doctor.examining import examine
from dibs.server.doctor.findings import Finding

router = router_for("site")


@router.get("/findings", response_model=list[Finding])
async def list_findings(call: Call, request: Request) -> Response:
    """What is enforced, what is wrong and how to mend it. Only site administrators are told of the policy."""
    return reply(await examine(call.writer, call.site, Home(Path(request.app.state.server["home"])), call.caller))
