"""The policy's forms, its text and its history, and tokens, as a site administrator uses them."""

import re

import pytest

from dibs import Client, DibsError
from dibs.web.pages.admin.diffs import merged
from tests.web.browser import MARKUP, Visitor
from tests.web.filling import submit

REVIEW = "Review the change"
POLICY = """\
groups:
  imaging: {members: [ada, bo]}  # The second floor.
apps:
  solver: {command: [solve]}
rules:
  - {for: everyone, max: {cpu: 4, memory: 16G}, quota: {jobs: 9}}
  - {for: "group:imaging", max: {cpu: 8}, may_override: false}
"""


def apply(site, text):
    return site.client.apply_policy(text, based_on=site.client.policy()["version"])["version"]


@pytest.fixture
def admin(site):
    before = site.client.policy()["text"]
    apply(site, POLICY)
    yield Visitor.of(site)
    apply(site, before or "{}")


def change(admin, path, typed=None, button=REVIEW):
    return submit(admin, submit(admin, admin.get(path), button, typed), "Apply")


def test_rules_are_added_changed_and_removed(site, admin):
    new = {"for": "user:cy, group:imaging", "app": "solver", "default.memory": "2Gi", "max.gpu": "none"}
    change(admin, "/admin/rules/new", new)
    change(admin, "/admin/rules/1", {"max.cpu": "", "may_override": "true"})
    change(admin, "/admin/rules/2", button="Remove")

    assert site.client.policy()["text"].partition("rules:\n")[2].splitlines() == [
        "  - {for: everyone, max: {memory: 16G}, quota: {jobs: 9}, may_override: true}",
        '  - {for: ["user:cy", "group:imaging"], app: solver, default: {memory: 2Gi}, max: {gpu: none}}',
    ]


PROBLEMS = {
    "a figure with no unit": ({"max.memory": "16"}, "max.memory", "has no unit"),
    "a default above the maximum": ({"default.cpu": "5"}, "default.cpu", "more than the rule's own max"),
    "an unknown group": ({"for": "group:imagnig"}, "for", "Did you mean 'imaging'?"),
    "nobody": ({"for": " "}, "for", "Say whom it is for"),
    "YAML": ({"max.cpu": "1}, app: solver, default: {"}, "max.cpu", "is not a number of CPUs"),
    "markup": ({"max.gpu": MARKUP}, "max.gpu", "<img src=x"),
}


def test_a_problem_shows_at_its_field_with_what_was_typed(admin):
    for case, (typed, field, message) in PROBLEMS.items():
        answer = submit(admin, admin.get("/admin/rules/1"), REVIEW, typed)
        assert list(answer.errors) == [field], case
        assert message in answer.errors[field], case
        assert typed.items() <= answer.fields.items(), case


def test_a_form_follows_its_rule_through_someone_elses_change_and_is_reviewed_again(site, admin):
    review = submit(admin, admin.get("/admin/rules/2"), REVIEW, {"max.cpu": "16"})
    theirs = POLICY.replace("rules:\n", 'rules:\n  - {for: "user:bo"}\n').replace("false", "true")
    version = apply(site, theirs)

    again = submit(admin, review, "Apply")
    assert f"Version {version}, by" in again.text
    assert "changed this same rule" in again.text
    assert site.client.policy()["text"] == theirs

    submit(admin, again, "Apply")
    assert site.client.policy()["text"] == theirs.replace("cpu: 8", "cpu: 16")


def test_a_rule_that_someone_has_removed_keeps_what_was_typed(site, admin):
    form = admin.get("/admin/rules/2")
    apply(site, POLICY.rpartition("  - ")[0])

    review = submit(admin, form, REVIEW, {"max.cpu": "16"})

    assert "Applying adds yours as a new rule" in review.text
    assert 'name="max.cpu" aria-describedby="rule-max.cpu-notes" value="16"' in submit(admin, review, "Back").html


def test_groups_are_added_and_two_peoples_moves_both_stand(site, admin):
    form = admin.get("/admin/group?name=imaging")
    change(admin, "/admin/group", {"name": "theory", "members": "cy, dee\noidc:Theory, east", "ceiling.cpu": "2"})
    change(admin, "/admin/group?name=imaging", {"members": "ada\nbo\ncy"})
    submit(admin, submit(admin, form, REVIEW, {"members": "bo\ndee"}), "Apply")

    assert site.client.policy()["text"].splitlines()[1:3] == [
        "  imaging: {members: [bo, cy, dee]}  # The second floor.",
        '  theory: {members: [cy, dee, "oidc:Theory, east"], ceiling: {cpu: 2}}',
    ]
    assert "already a group" in submit(admin, admin.get("/admin/group"), REVIEW, {"name": "theory"}).errors["name"]
    assert list(submit(admin, form, REVIEW, {"ceiling.memory": "lots"}).errors) == ["ceiling.memory"]


def test_text_comes_back_with_its_problems_by_line(admin):
    text = f"\n# {MARKUP}</textarea>\n" + POLICY.replace("16G", "lots")
    answer = submit(admin, admin.get("/admin/policy"), REVIEW, {"text": text})

    assert "Line 8 : rules[0].max.memory: 'lots' is not a size." in answer.text
    assert answer.fields["text"] == text


def test_text_is_joined_with_someone_elses_change_and_keeps_its_line_ends(site, admin):
    form = admin.get("/admin/policy")
    apply(site, POLICY.replace("[ada, bo]", "[ada]").replace("\n", "\r\n"))

    review = submit(admin, form, REVIEW, {"text": POLICY.replace("cpu: 8", "cpu: 9")})
    assert "1 line added, 1 removed" in review.text
    submit(admin, review, "Apply")

    both = POLICY.replace("[ada, bo]", "[ada]").replace("cpu: 8", "cpu: 9")
    assert site.client.policy()["text"] == both.replace("\n", "\r\n")
    assert "the same lines" in submit(admin, form, REVIEW, {"text": POLICY.replace("cpu: 8", "cpu: 7")}).text


MERGES = {
    "neighbouring lines": ("A b c", "a B c", ("A B c", False)),
    "the same change twice": ("a B c", "a B c", ("a B c", False)),
    "both add at the end": ("a b c d", "a b c e", ("a b c e d", False)),
    "one adds where the other changes": ("a x b c", "a B c", ("a x B c", False)),
    "a clash takes only its own line": ("a 1 c", "a 2 C", ("a 1 C", True)),
    "a change to what the other removed": ("a B c", "a c", ("a B c", True)),
}


@pytest.mark.parametrize(("mine", "theirs", "expected"), MERGES.values(), ids=MERGES)
def test_two_edits_of_a_text_are_joined(mine, theirs, expected):
    text, clashed = merged(*(each.replace(" ", "\n") for each in ("a b c", mine, theirs)))
    assert (" ".join(text.split()), clashed) == expected


def test_a_rollback_waits_for_a_second_look_if_the_policy_has_moved(site, admin):
    first, second = site.client.policy()["version"], apply(site, POLICY + "# two\n")
    review = submit(admin, admin.get(f"/admin/history/{first}"), "Roll back")
    apply(site, POLICY + f"# {MARKUP}\n")

    again = submit(admin, review, "Apply")

    assert MARKUP in again.text
    assert "<img src=x" not in again.html
    assert f"Version {second + 2} is in force" in submit(admin, again, "Apply").text
    assert site.client.policy()["text"] == POLICY


def test_the_api_refuses_a_rollback_that_is_based_on_an_old_version(site, admin):
    seen = site.client.policy()["version"]
    apply(site, POLICY + "# two\n")

    with pytest.raises(DibsError, match="may not have seen"):
        site.client._object("POST", "/policy/rollback", body={"version": seen - 1, "based_on": seen})


def test_long_lists_are_searched_and_paged(site, admin):
    apply(site, "rules:\n" + "".join(f'- {{for: "user:u{number}"}}\n' for number in range(1, 121)))

    last = admin.get("/admin/rules?skip=100").text
    assert "101 to 120 of 120" in last
    assert re.findall(r"user:u\d+", admin.get("/admin/rules?search=U12").text) == ["user:u12", "user:u120"]


def test_a_token_is_shown_once_and_can_be_ended(site, admin):
    made = submit(admin, admin.get("/tokens"), "Create", {"name": MARKUP, "expires_in": "2d"})
    (secret,) = re.findall(r"dibs_[\w-]{43}", made.html)
    assert made.headers["Cache-Control"] == "no-store"
    assert secret not in admin.get("/tokens").html
    client = Client(site.client.server()["url"], token=secret)

    submit(admin, admin.get("/tokens"), "Expire")
    token = next(each for each in client.tokens() if each["name"] == MARKUP)
    assert token["expires"] - token["created"] == pytest.approx(3600, abs=600)
    submit(admin, admin.get("/tokens"), "Revoke")
    with pytest.raises(DibsError, match="revoked"):
        client.tokens()

    trail = admin.get(f"/admin/audit?kind=token&subject={token['id']}").text
    assert re.findall(rf"(\w+) token {token['id']}", trail) == ["revoked", "of", "created"]
    assert f"Named {MARKUP}. To end after 2d." in trail
    assert "has no unit" in submit(admin, made, "Create", {"expires_in": "90"}).errors["expires_in"]
