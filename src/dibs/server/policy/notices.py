"""What is allowed in a new policy, but may well not be what its author meant."""

from collections.abc import Collection, Iterable, Iterator

from dibs.core.admission.terms import describe_figure
from dibs.core.policy.model import Policy, Retention
from dibs.core.policy.oidc import EMAIL, SUBJECT, Oidc
from dibs.core.policy.people import EVERYONE, OIDC, OUTSIDE, USER
from dibs.core.reasons import listing
from dibs.core.resources import RESOURCES, BackendName
from dibs.core.state.model import State
from dibs.core.text.units import format_duration
from dibs.server.auth.access import Site
from dibs.server.auth.accounts import objection_to
from dibs.server.auth.identities import takes_guests
from dibs.server.auth.people import account_of


def about_nodes(state: State, policy: Policy) -> Iterator[str]:
    types = sorted({*(spec.type for spec in state.specs()), *policy.sources})
    if missing := {each.node_type for each in policy.profiles.values() if each.node_type} - set(types):
        yield f"Profiles name the node type {_some(missing)}, but the types here are {_some(types)}."
    if missing := {node for pool in policy.pools.values() for node in pool.nodes} - set(state.nodes):
        yield f"Pools name {_some(missing)}, but the nodes here are {_some(state.nodes)}."
    for name, capacity in zip(RESOURCES, state.capacity[:3], strict=True):
        promised = sum(group.guarantee.get(name, 0) for group in policy.groups.values())
        if promised > capacity:
            amounts = describe_figure(name, promised), describe_figure(name, capacity)
            yield "Guarantees add up to {}, and the nodes have {}.".format(*amounts)
    for profile in policy.profiles.values():
        if profile.dedicated and profile.share is None:
            yield f"Profile {profile.name} takes a whole node, but maxima and quotas count only its `resources`."


def about_own_rights(site: Site, user: str, old: Policy, new: Policy) -> Iterator[str]:
    if site.is_admin(old, user) and not site.is_admin(new, user):
        yield f"Under this policy {user} is not a site administrator, and so cannot undo it."
    elif user in old.administrators - new.administrators and user != site.owner:
        yield f"Under this policy {user} administers nothing, and so cannot undo it."


def about_clusters(policy: Policy, clusters: Collection[BackendName]) -> Iterator[str]:
    by_autoscaler = {source.pool for source in policy.sources.values() if not source.growth.raise_command}
    if by_autoscaler and BackendName.KUBERNETES not in clusters:
        yield f"With no raise_command, only Kubernetes could raise nodes for {_some(by_autoscaler)}, and there is none."


def about_housekeeping(site: Site, policy: Policy) -> Iterator[str]:
    users = {name: chore.user or site.owner for name, chore in policy.housekeeping.items()}
    if as_root := [name for name, user in users.items() if not site.runs_work_as(user)]:
        yield f"The housekeeping called {_some(as_root)} needs a `user`: a shared server runs nothing as root."


def about_retention(old: Retention, new: Retention) -> Iterator[str]:
    for what, before, after in ("Finished jobs", old.jobs, new.jobs), ("Logs", old.of_logs, new.of_logs):
        if after is not None and (before is None or after < before):
            yield f"{what} older than {format_duration(after)} go as soon as this is in force. No rollback undoes that."


def about_accounts(old: Policy, new: Policy) -> list[str]:
    """A mistyped name would otherwise just never match."""
    missing = [name for name in _users_in(new) - _users_in(old) if account_of(name) is None]
    return [f"This machine has no account for {_some(missing)}."] if missing else []


def about_sign_in(site: Site, old: Policy, new: Policy) -> list[str]:
    """Only what is new. It asks the machine about accounts, so it may be slow."""
    known = set(_about_provider(site, old))
    notices = [each for each in _about_provider(site, new) if each not in known]
    objections = list(filter(None, (objection_to(site, user) for user in sorted(new.oidc.users - old.oidc.users))))
    notices += (f"oidc.accounts names a user whom nobody can sign in as: {each}." for each in objections[:9])
    if len(objections) > 9:
        notices.append(f"oidc.accounts names {len(objections) - 9} more such users.")
    return notices


def _about_provider(site: Site, policy: Policy) -> Iterator[str]:
    oidc, members = policy.oidc, (name for group in policy.groups.values() for name in group.members)
    if site.provider is None and (oidc != Oidc() or any(name.startswith(OIDC) for name in members)):
        yield "The policy relies on a sign-in provider, but this server was started without --oidc-issuer."
    if oidc.identity_claim not in (SUBJECT, EMAIL):
        yield f"Whoever can choose their own {oidc.identity_claim} at the provider can sign in as someone else."
    if oidc.guests and not takes_guests(site):
        yield "oidc.guests lets nobody in: it takes a shared server with Kubernetes, and without Nomad."
    elif EVERYONE in oidc.guests:
        yield "oidc.guests lets in everyone whom the provider knows. At a public provider, that is anyone."


def _users_in(policy: Policy) -> set[str]:
    subjects = (subject for rule in policy.rules for subject in rule.audience)
    members = (name for group in policy.groups.values() for name in group.members)
    return {
        *policy.administrators,
        *(name for name in members if not name.startswith(OUTSIDE)),
        *(subject.removeprefix(USER) for subject in subjects if subject.startswith(USER)),
    }


def _some(names: Iterable[str]) -> str:
    return listing(sorted(names), most=9) or "none"
