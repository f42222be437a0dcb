"""What can be wrong with a policy whose every value is right by itself."""

from collections.abc import Collection, Iterable, Iterator

from dibs.core.admission.terms import describe_figure
from dibs.core.policy.model import Policy, Rule, Sizes
from dibs.core.policy.people import GROUP, Audience
from dibs.core.reasons import suggestion_among
from dibs.core.resources import CONTROL_PLANE
from dibs.documents.problems import Path, Problem


def problems_of(policy: Policy) -> Iterator[Problem]:
    yield from _pools(policy)
    yield from _catalogue(policy)
    for index, rule in enumerate(policy.rules):
        yield from _rule(policy, rule, ("rules", index))
    for name, group in policy.groups.items():
        yield from _within(("groups", name, "guarantee"), group.guarantee, group.quota, "the group's quota")


def _known(path: Path, names: Iterable[str | None], known: Collection[str], what: str) -> Iterator[Problem]:
    for name in names:
        if name is not None and name not in known:
            yield Problem(path, f"There is no {what} called {name}. {suggestion_among(name, list(known), what + 's')}")


def _audience(policy: Policy, path: Path, audience: Audience) -> Iterator[Problem]:
    groups = (subject.removeprefix(GROUP) for subject in audience if subject.startswith(GROUP))
    return _known((*path, "for"), groups, policy.groups, "group")


def _within(path: Path, sizes: Sizes, bounds: Sizes, what: str) -> Iterator[Problem]:
    for name, value in sizes.items():
        if value > bounds.get(name, value):
            yield Problem((*path, name), f"This is more than {what}, which is {describe_figure(name, bounds[name])}.")


def _rule(policy: Policy, rule: Rule, path: Path) -> Iterator[Problem]:
    yield from _audience(policy, path, rule.audience)
    if rule.app and "@" in rule.app:
        yield Problem((*path, "app"), "Name the app alone, and give the version under from_version.")
    else:
        yield from _known((*path, "app"), [rule.app], policy.apps, "app")
    yield from _known((*path, "pools"), rule.pools or (), policy.all_pools, "pool")
    yield from _known((*path, "pool"), [rule.pool], policy.all_pools, "pool")
    yield from _within((*path, "default"), rule.default, rule.max, "the rule's own max")
    if rule.from_version and not rule.app:
        yield Problem((*path, "from_version"), "A version has to be of an app. Add `app`.")
    if rule.app and (rule.quota or rule.budget):
        message = "This covers all of a person's work, whatever the app. Move it to a rule that names no app."
        yield Problem((*path, "quota" if rule.quota else "budget"), message)
    if rule.pool and rule.pools is not None and rule.pool not in rule.pools:
        yield Problem((*path, "pool"), f"The rule sends work to {rule.pool}, which its own `pools` leaves out.")


def _pools(policy: Policy) -> Iterator[Problem]:
    for key in ("nodes", "labels", "min_nodes", "percent"):
        if getattr(policy.all_pools[CONTROL_PLANE], key):
            message = f"Every control and hybrid node is in {CONTROL_PLANE}, and an execution node never is."
            yield Problem(("pools", CONTROL_PLANE, key), f"{message} Leave out {key}.")
    for name, pool in policy.pools.items():
        for kind in pool.growth.node_types:
            path, other = ("pools", name, "node_types", kind.name), policy.sources[kind.name].pool
            if name == CONTROL_PLANE:
                yield Problem(path, f"{CONTROL_PLANE} holds only servers, and does not grow. Move it to another pool.")
            elif other != name:
                yield Problem(path, f"Pool {other} has this type too. A type belongs to one pool.")
    for name, group in policy.groups.items():
        yield from _known(("groups", name, "pools"), group.pools, policy.all_pools, "pool")


def _catalogue(policy: Policy) -> Iterator[Problem]:
    for name, versions in policy.apps.items():
        for app in versions:
            yield from _audience(policy, ("apps", name), app.audience)
            yield from _known(("apps", name), app.pools, policy.all_pools, "pool")
    default_for: dict[str, str] = {}
    for name, profile in policy.profiles.items():
        path = ("profiles", name)
        yield from _audience(policy, path, profile.audience)
        yield from _known((*path, "pool"), [profile.pool], policy.all_pools, "pool")
        for image in profile.images:
            yield from _audience(policy, (*path, "images", image.key), image.audience)
        if profile.free_image:
            yield from _audience(policy, (*path, "free_image"), profile.free_image.audience)
        for subject in profile.audience if profile.default else ():
            if (other := default_for.setdefault(subject, name)) != name:
                yield Problem((*path, "default"), f"{other} is the default for {subject} too. Keep one.")
