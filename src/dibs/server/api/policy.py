"""Routes under /policy, and the audit trail."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from dibs.documents.fields import Document, Name, Truth, whole_number
from dibs.server.api.call import Call
from dibs.server.api.jobs import LARGEST_NUMBER, Limit
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.policies import AppliedView, PolicyView
from dibs.store import audit, policies

router = router_for("policy")

Version = Annotated[int, whole_number(0, 10**9)]


class PolicyText(Document):
    text: str
    file_name: Name = "policy"
    based_on: Version | None = Field(None, description="Default: the version that you last read or applied.")
    dry_run: Truth = False


class Rollback(Document):
    version: Version | None = Field(None, description="Default: the one before the latest.")


class VersionView(TypedDict):
    version: int
    applied: float
    by: str
    source: str
    changes: list[str]


class AuditView(TypedDict):
    id: int
    at: float
    by: str
    acting_as: str | None
    action: str
    subject: str
    details: dict[str, object]


@router.get("/policy", response_model=PolicyView)
async def show_policy(call: Call, version: Annotated[int | None, Query(ge=0, le=10**9)] = None) -> Response:
    """As it was written. For the administrators of the site, a group or a pool."""
    found = (
        await call.policies.read_latest(call.caller) if version is None else call.policies.version(call.caller, version)
    )
    return reply({"version": found.version, "text": found.text})


@router.put("/policy", response_model=AppliedView)
async def apply_policy(call: Call, new: PolicyText) -> Response:
    """Replaces the whole policy, or none of it. Refused if that would undo a change that the caller has not seen."""
    return reply(await call.policies.apply(call.caller, new.text, new.file_name, new.based_on, new.dry_run))


@router.get("/policy/history", response_model=list[VersionView])
async def policy_history(call: Call) -> Response:
    """Oldest first."""
    call.policies.check_may_read(call.caller)
    return reply(policies.history(call.engine.store))


@router.post("/policy/rollback", response_model=AppliedView)
async def roll_back_policy(call: Call, to: Rollback) -> Response:
    """Applies an earlier version's text as a new version."""
    return reply(await call.policies.roll_back(call.caller, to.version))


@router.get("/audit", response_model=list[AuditView])
async def audit_trail(
    call: Call, before: Annotated[int | None, Query(ge=0, le=LARGEST_NUMBER)] = None, limit: Limit = 1000
) -> Response:
    """Who changed what, newest first. Only a site administrator sees other people's changes."""
    user = None if call.caller.is_admin else call.user
    return reply(audit.latest(call.engine.store, user=user, before=before, limit=limit))
