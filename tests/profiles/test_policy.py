"""Profiles in a policy, and what a job gets from them."""

import pytest

from dibs.core.policy.profiles import pull_policy_for
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB
from dibs.profiles.views import listed_for
from tests.profiles.parts import node, state_of, terms

POLICY = """
groups: {ml: {members: [ada]}}
profiles:
  small: {default: true, resources: {cpu: 1, memory: 1Gi}}
  large: {default: true, for: "group:ml", node_type: big, share: 1/2, margin: 0}
  notebook:
    images:
      python: lab/python:3.12
      torch: {image: lab/torch:latest, default: true, for: "group:ml"}
    free_image: {pattern: "lab/[a-z]+:[0-9]+", message: Use one of ours., for: "group:ml"}
  secret: {images: {only: {image: lab/secret:1, for: "user:ada"}}}
"""

SIZES = {
    "a share": ("share: 1/4", (2000, 8 * GIB, 1000, 8000, None)),
    "with a figure of its own": ("share: 1/4, resources: {memory: 1Gi}", (2000, GIB, 1000, 8000, None)),
    "a lower CPU limit wins": ("share: 1/2, resources: {cpu_limit: 1}", (1000, 16 * GIB, 2000, None, None)),
    "a lower memory limit wins": ("share: 1/2, resources: {memory_limit: 1Gi}", (4000, GIB, 2000, 8000, None)),
    "a GPU model keeps the share's GPUs": (
        "share: 2, resources: {gpu_model: a100}",
        (4000, 16 * GIB, 2000, 8000, None),
    ),
    "dedicated": ("dedicated: yes", (8000, 32 * GIB, 4000, None, None)),
}


@pytest.mark.parametrize(("keys", "expected"), SIZES.values(), ids=SIZES)
def test_sizes(keys, expected):
    got = terms(state_of(f"profiles: {{p: {{node_type: big, margin: 0, {keys}}}}}", node(gpus=4)), "p")
    assert (*got.request[:3], got.cpu_limit, got.memory_limit) == expected


def test_each_person_sees_their_own_profiles_images_and_default():
    state = state_of(POLICY)

    def seen(user):
        return {
            each["name"]: (each["default"], [image["name"] for image in each["images"]], bool(each["free_image"]))
            for each in listed_for(state, state.person(user))
        }

    assert seen("bo") == {"small": (True, [], False), "notebook": (False, ["python"], False)}
    assert seen("ada") == {
        "small": (False, [], False),
        "large": (True, [], False),
        "notebook": (False, ["torch", "python"], True),
        "secret": (False, ["only"], False),
    }
    assert (terms(state, user="bo").profile, terms(state).profile, terms(state, cpu=1000).profile) == (
        "small",
        "large",
        None,
    )


def test_the_list_says_why_a_profile_cannot_be_had():
    policy = """
    pools: {default: {max_node_share: 0.25}}
    profiles:
      quarter: {node_type: big, share: 1/4, margin: 0}
      half: {node_type: big, share: 1/2, margin: 0}
      gone: {node_type: old, share: 1/2}
    """
    state = state_of(policy)
    quarter, half, gone = listed_for(state, state.person("ada"))
    assert (quarter["limits"]["cpu"], quarter["notices"]) == (2, [])
    assert half["resources"]["cpu"] == 4
    assert "max_node_share" in half["notices"][0]
    assert gone["resources"] == {"cpu": None, "memory": None, "gpu": 0}
    assert "no such node now" in gone["notices"][0]


@pytest.mark.parametrize(
    ("user", "asked", "image", "pull_policy"),
    [
        ("ada", None, "lab/torch:latest", "Always"),
        ("bo", None, "lab/python:3.12", "IfNotPresent"),
        ("ada", "python", "lab/python:3.12", "IfNotPresent"),
        ("bo", "lab/python:3.12", "lab/python:3.12", "IfNotPresent"),
        ("ada", "lab/r:4", "lab/r:4", "IfNotPresent"),
    ],
)
def test_images(user, asked, image, pull_policy):
    got = terms(state_of(POLICY), "notebook", user, asked)
    assert (got.image, got.pull_policy) == (image, pull_policy)


REFUSED = {
    "another group's profile": ("large", "bo", None, "bo may not use profile large"),
    "one with no image for them": ("secret", "bo", None, "bo may not use profile secret"),
    "a mistyped name": ("smal", "bo", None, "Did you mean 'small'"),
    "a hidden name is not suggested": ("larg", "bo", None, "here are small and notebook"),
    "another group's image": ("notebook", "bo", "torch", "Its images are python"),
    "another group's free choice": ("notebook", "bo", "lab/r:4", "does not offer"),
    "a name that only starts well": ("notebook", "ada", "lab/r:4.elsewhere/x", "Use one of ours"),
}


@pytest.mark.parametrize(("profile", "user", "image", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals(profile, user, image, message):
    with pytest.raises(Refusal, match=message):
        terms(state_of(POLICY), profile, user, image)


def test_a_share_that_has_become_too_small_names_the_smallest_that_works():
    with pytest.raises(Refusal, match="smallest share that works is 1/98"):
        terms(state_of("profiles: {p: {node_type: big, share: 1/200}}", node(cpu=100)), "p")


@pytest.mark.parametrize("image", ["r", "r:latest", "r:main", "r:4-latest", "host:5000/r"])
def test_a_moving_tag_is_always_pulled_unless_set_otherwise(image):
    assert pull_policy_for(image) == "Always"
    state = state_of(f"profiles: {{p: {{image: '{image}', pull_policy: if-not-present}}}}")
    assert terms(state, "p").pull_policy == "IfNotPresent"


@pytest.mark.parametrize("image", ["r:4.3", "host:5000/r:2024.01", "r:latest@sha256:abc"])
def test_a_fixed_tag_is_pulled_once(image):
    assert pull_policy_for(image) == "IfNotPresent"


MISTAKES = {
    "share: 1/8": "Add node_type",
    "node_type: big, share: 3/8": "equal parts",
    "node_type: big, share: 1/2, dedicated: true": "Leave out share",
    "dedicated: true": "needs a size",
    "margin: 5%": "Add share",
    "image: a, images: {b: c}": "both image and images",
    "images: {a: {image: a, default: true}, b: {image: b, default: true}}": "Keep one",
    "free_image: {pattern: '('}": "not a regular expression",
    "for: 'group:nobody'": "no group called nobody",
    "pull_policy: sometimes": "Always, IfNotPresent or Never",
}


@pytest.mark.parametrize(("keys", "message"), MISTAKES.items())
def test_mistakes_in_a_profile(keys, message):
    with pytest.raises(Refusal, match=f"policy.yaml:2: profiles.p.*{message}"):
        state_of(f"profiles:\n  p: {{{keys}}}")
