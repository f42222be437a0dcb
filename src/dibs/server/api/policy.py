"""Routes under /policy, and the audit trail."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from dibs.core.policy.delegation import rules_run_by
from dibs.documents.fields import Document, Name, Truth, whole_number
from dibs.documents.policy.views import PartsView, RulesView, group_view, pool_view, rule_view
from dibs.server.api.call import Call
from dibs.server.api.paging import LARGEST_NUMBER, Limit, Skip
from dibs.server.api.replies import reply, reply_in_lines
from dibs.server.api.routing import INTERNAL, router_for
from dibs.server.policy.applying import AppliedView, PolicyView
from dibs.store.tables import audit, policies

router = router_for("policy")

Version = Annotated[int, whole_number(0, 10**9)]


class PolicyText(Document):
    text: str
    file_name: Name = "policy"
    based_on: Version | None = Field(None, description="Default: the version that you last read or applied.")
    dry_run: Truth = False


class Rollback(Document):
    version: Version | None = Field(None, description="Default: the one before the latest.")
    based_on: Version | None = Field(None, description="Refuses if the policy has changed since this version.")
    dry_run: Truth = False


class VersionView(TypedDict):
    version: int
    at: float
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


@router.get(f"{INTERNAL}/policy/parts", response_model=PartsView)
async def policy_parts(call: Call) -> Response:
    """The groups and pools that the caller administers, in the policy in force."""
    call.policies.check_may_read(call.caller)
    policy, whole_site = call.writer.state.policy, call.caller.is_admin
    groups = (group_view(name, each) for name, each in policy.groups.items() if whole_site or call.user in each.admins)
    open_pools = {name: policy.all_pools[name] for name in policy.open_pools}
    pools = (pool_view(name, each) for name, each in open_pools.items() if whole_site or call.user in each.admins)
    parts = {"groups": list(groups), "pools": list(pools), "apps": list(policy.apps)}
    return reply({"version": policies.latest_number(call.writer.store), "whole_site": whole_site, **parts})


@router.get(f"{INTERNAL}/policy/rules", response_model=RulesView)
async def policy_rules(
    call: Call,
    search: Annotated[str, Query(max_length=200, description="Words that are all in its `for` or its app.")] = "",
    number: Annotated[int | None, Query(ge=1, le=10**9, description="Its place in the policy.")] = None,
    skip: Skip = 0,
    limit: Limit = 1000,
) -> Response:
    """The rules in force that the caller may change, in their order."""
    call.policies.check_may_read(call.caller)
    policy = call.writer.state.policy
    rules = policy.rules if call.caller.is_admin else rules_run_by(policy, call.user)
    if number is not None:
        rules = tuple(rule for rule in rules if rule.number == number)
    for word in search.casefold().split():
        rules = tuple(rule for rule in rules if word in " ".join((*rule.audience, rule.app or "")).casefold())
    page = list(map(rule_view, rules[skip : skip + limit]))
    return reply({"version": policies.latest_number(call.writer.store), "total": len(rules), "rules": page})


@router.get("/policy/history", response_model=list[VersionView])
async def policy_history(
    call: Call,
    after: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int | None, Query(ge=1, le=10**9)] = None,
) -> Response:
    """Oldest first. Versions are numbered from 1, with no gaps."""
    call.policies.check_may_read(call.caller)
    return reply(policies.history(call.writer.store, after, limit))


@router.post("/policy/rollback", response_model=AppliedView)
async def roll_back_policy(call: Call, to: Rollback) -> Response:
    """Applies an earlier version's text as a new version."""
    return reply(await call.policies.roll_back(call.caller, to.version, to.based_on, to.dry_run))


@router.get("/audit", response_model=list[AuditView])
async def audit_trail(
    call: Call,
    user: Annotated[Name | None, Query(description="Done by them, or in their name.")] = None,
    kind: Annotated[Name | None, Query(description="The first word of the action, such as policy or job.")] = None,
    subject: Annotated[Name | None, Query(description="Any part of it.")] = None,
    before: Annotated[int | None, Query(ge=0, le=LARGEST_NUMBER)] = None,
    limit: Limit = 1000,
) -> Response:
    """Who changed what, newest first. Only a site administrator sees other people's changes."""
    users = filter(None, [user, None if call.caller.is_admin else call.user])
    found = audit.latest(call.writer.store, users=users, kind=kind, subject=subject, before=before, limit=limit)
    return reply_in_lines(found)
