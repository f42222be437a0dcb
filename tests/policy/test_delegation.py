"""What the administrators of a group or a pool may change."""

import pytest

from dibs.core.policy.delegation import changed_parts, check_delegated
from dibs.core.reasons import Refusal
from dibs.documents.policy.spec import read_policy

POLICY = """\
groups:
  imaging: {members: [ada, bo], admins: [ada], quota: {gpu: 4}, ceiling: {memory: 96Gi}}
  genomics: {members: [cy], admins: [cy]}
  locked: {members: [dee], admins: [cy]}
  big: {members: [eve]}
apps:
  solver: {version: 2}
pools:
  default: {max_node_share: 0.25, admins: [pat], ceiling: 0.5}
  gpu: {nodes: [g]}
rules:
  - {max: {cpu: 4, memory: 16Gi}, quota: {jobs: 10}, priorities: [low, normal], pools: [default]}
  - {for: "group:genomics", max: {cpu: 2}}
  - {for: "group:locked", may_override: false}
  - {for: "user:dee", max: {memory: 1Ti}}
"""


def plus(rule):
    return "rules:\n", f"rules:\n  - {rule}\n"


def for_imaging(settings):
    return plus(f'{{for: "group:imaging", {settings}}}')


ALLOWED = {
    "a rule up to the ceiling": ("ada", for_imaging("app: solver, max: {memory: 96Gi}, may_override: true")),
    "a tighter rule": ("ada", for_imaging("max: {cpu: 1}, quota: {jobs: 1}, priorities: [low]")),
    "a default": ("ada", for_imaging("default: {memory: 8Gi}")),
    "a new member": ("ada", ("[ada, bo]", "[ada, bo, new]")),
    "one member fewer": ("ada", ("[ada, bo]", "[ada]")),
    "a comment": ("ada", ("rules:", "rules: # ours")),
    "a share up to the pool's ceiling": ("pat", ("share: 0.25", "share: 0.5")),
}
REFUSED = {
    "a rule above the ceiling": ("ada", for_imaging("max: {memory: 97Gi}"), "The ceiling for ada is 96Gi"),
    "no maximum": ("ada", for_imaging("max: {memory: none}"), "no limit on memory"),
    "above her own where there is no ceiling": ("ada", for_imaging("max: {cpu: 5}"), "ceiling for ada is 4 CPUs"),
    "a limit above the ceiling": ("ada", for_imaging("max: {memory_limit: 1Ti}"), "a limit of 1Ti"),
    "for one app": ("ada", for_imaging("app: solver, max: {cpu: 5}"), "5 CPUs with solver@2"),
    "for a version to come": ("ada", for_imaging("app: solver, from_version: 9, max: {cpu: 5}"), "with solver@9"),
    "a higher quota": ("ada", for_imaging("quota: {jobs: 11}"), "a higher jobs quota"),
    "a priority that she lacks": ("ada", for_imaging("priorities: [high]"), "priority high"),
    "a pool that she lacks": ("ada", for_imaging("pools: [gpu]"), "pool gpu"),
    "dropping the rule that is his own ceiling": (
        "cy",
        ('"group:genomics", max: {cpu: 2}', '"group:genomics"'),
        "2 CPUs",
    ),
    "unlocking a member's higher maximum": (
        "cy",
        ("may_override: false", "may_override: true, max: {cpu: 1}"),
        "dee 1Ti",
    ),
    "a rule for everyone": ("ada", plus("{max: {cpu: 1}}"), "this changes rules for everyone"),
    "a rule for one user": ("ada", plus('{for: "user:bo", max: {cpu: 1}}'), "rules for user:bo"),
    "a rule for two groups": ("ada", plus('{for: "group:imaging group:big", max: {cpu: 1}}'), "rules for group:big"),
    "another group": ("ada", ("[eve]", "[eve, ada]"), "this changes groups.big"),
    "the group's quota": ("ada", ("gpu: 4", "gpu: 5"), "may change only `members`"),
    "the ceiling": ("ada", ("96Gi", "1Ti"), "may change only `members`"),
    "the group's administrators": ("ada", ("admins: [ada]", "admins: [ada, bo]"), "may change only `members`"),
    "his own membership": ("cy", ("[dee]", "[dee, cy]"), "Only a site administrator may move cy"),
    "someone else's member": ("ada", ("[ada, bo]", "[ada, bo, eve]"), "eve is in group big"),
    "the server's owner": ("ada", ("[ada, bo]", "[ada, bo, root]"), "root is an administrator"),
    "another administrator": ("ada", ("[ada, bo]", "[ada, bo, pat]"), "pat is an administrator"),
    "freeing a member of the group's cap": ("cy", ("[dee]", "[]"), "Leaving locked would give dee 4 CPUs"),
    "a Unix group": ("ada", ("[ada, bo]", '[ada, bo, "unix:users"]'), "or a unix: or oidc: group"),
    "the site's administrators": ("ada", ("groups:", "admins: [ada]\ngroups:"), "this changes admins"),
    "the node share": ("ada", ("share: 0.25", "share: 0.5"), "this changes pools.default"),
    "a share above the pool's ceiling": ("pat", ("share: 0.25", "share: 0.6"), "at most 0.5"),
    "the pool's nodes": ("pat", ("admins: [pat]", "admins: [pat], nodes: [x]"), "may change only `max_node_share`"),
    "another pool": ("pat", ("[g]", "[h]"), "this changes pools.gpu"),
}


def edit(editor, change):
    assert change[0] in POLICY
    old, new = read_policy(POLICY, "old"), read_policy(POLICY.replace(*change), "new")
    check_delegated(old, new, editor, "root", lambda user: ())
    return changed_parts(old, new)


@pytest.mark.parametrize(("editor", "change"), ALLOWED.values(), ids=ALLOWED)
def test_allowed(editor, change):
    assert set(edit(editor, change)) <= {"groups.imaging", "rules for group:imaging", "pools.default"}


@pytest.mark.parametrize(("editor", "change", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(editor, change, message):
    with pytest.raises(Refusal) as refusal:
        edit(editor, change)
    assert message in refusal.value.reason.message
