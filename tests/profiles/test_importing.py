import json
import textwrap

import pytest
from ruamel.yaml import YAML

from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB, MIB
from dibs.documents.policy.spec import read_policy
from dibs.profiles.importing import import_profiles
from dibs.profiles.writing import as_policy
from tests.documents.saved import SAVED_AS

LIST = """\
- display_name: Shared node
  description: Part of a node
  kubespawner_override:
    node_selector: {node.kubernetes.io/instance-type: big, disk: ssd}
    cpu_limit: 4
  profile_options:
    size:
      display_name: Size
      choices:
        small:
          display_name: Small
          kubespawner_override: {mem_guarantee: 1G, mem_limit: 1.5G, cpu_guarantee: 0.5}
        large:
          display_name: Large
          default: true
          allowed_groups: ["lab:ml"]
          kubespawner_override:
            mem_guarantee: 28388058789
            mem_limit: 28388058789
            cpu_guarantee: 4
            node_selector: {disk: null}
            extra_resource_limits: {nvidia.com/gpu: "1"}
    image:
      display_name: Image
      unlisted_choice:
        enabled: true
        allowed_groups: ["lab:ml"]
        validation_regex: ^lab/.+$
        kubespawner_override: {image: "{value}"}
      choices:
        python: {display_name: Python, kubespawner_override: {image: "lab/python:3.12"}}
        r: {display_name: R, kubespawner_override: {image: "lab/r:4"}}
"""


def imported(text):
    """Also checks that what would be printed is a policy."""
    result = import_profiles(text, "values.yaml")
    policy = read_policy(as_policy(result["profiles"], result["groups"]), "policy.yaml")
    assert list(policy.profiles) == [each["name"] for each in result["profiles"]]
    return policy.profiles, "\n".join(result["notices"])


def only(overrides="", keys=""):
    profiles, notices = imported(f"- {{slug: p, kubespawner_override: {{{overrides}}}, {keys}}}")
    return profiles["p"], notices


def under(*keys, text=LIST):
    for key in reversed(keys):
        text = f"{key}:\n{textwrap.indent(text, '  ')}"
    return text


def test_sizes_become_profiles_and_images_stay_choices():
    profiles, notices = imported(LIST)
    small, large = profiles["shared-node-small"], profiles["shared-node-large"]
    assert small.resources == {"cpu": 500, "cpu_limit": 4000, "memory": GIB, "memory_limit": 1536 * MIB}
    assert large.resources == {"cpu": 4000, "memory": 28388058789, "gpu": 1000}
    assert (small.display_name, small.description) == ("Shared node: Small", "Part of a node")
    assert (small.node_type, small.labels, large.labels) == ("big", (("disk", "ssd"),), ())
    assert (small.audience, small.default, large.audience, large.default) == (
        ("everyone",),
        False,
        ("group:lab:ml",),
        True,
    )
    assert [image[:4] for image in small.images] == [
        ("python", "lab/python:3.12", "Python", True),
        ("r", "lab/r:4", "R", False),
    ]
    assert (small.free_image.pattern, small.free_image.audience) == ("^lab/.+$", ("group:lab:ml",))
    assert "not carried over" not in notices
    assert "Fill in those of lab:ml" in notices


DATA = YAML(typ="safe", pure=True).load(LIST)
FORMS = {
    "under its name": under("profileList"),
    "under KubeSpawner's name": under("profile_list"),
    "Helm values": under("singleuser", "profileList"),
    "a chart of charts": "nfs: {enabled: true}\n" + under("basehub", "jupyterhub", "singleuser", "profileList"),
    "JSON": json.dumps(DATA),
    "JSON with tabs": json.dumps({"singleuser": {"profileList": DATA}}, indent="\t"),
    "a map": json.dumps({"shared-node": DATA[0], "removed": None}),
    "one profile": json.dumps(DATA[0]),
    **{name: save(LIST) for name, save in SAVED_AS.items() if "keys" not in name},
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_profiles(text):
    assert imported(text) == imported(LIST)


def test_helm_settings_lie_under_each_profile_and_null_clears_them():
    profiles, notices = imported("""
    singleuser:
      image: {name: lab/base, tag: 3.10, pullPolicy: Never, pullSecrets: [key]}
      memory: {guarantee: 1G, limit: 2G}
      cpu: {limit: 2}
      extraEnv: {A: "1", B: "{{2}}"}
      storage: {type: none}
      profileList:
        - {slug: plain}
        - {slug: own, kubespawner_override: {mem_limit: null, image: "lab/own:1", environment: {A: null, C: 3}}}
    """)
    plain, own = profiles.values()
    assert (plain.resources, own.resources) == (
        {"cpu": 2000, "memory": GIB, "memory_limit": 2 * GIB},
        {"cpu": 2000, "memory": GIB},
    )
    assert (plain.images[0].image, own.images[0].image, own.pull_policy) == ("lab/base:3.10", "lab/own:1", "Never")
    assert (plain.environment, own.environment) == ({"A": "1", "B": "{2}"}, {"B": "{2}", "C": "3"})
    assert (plain.default, own.default) == (True, False)
    assert "not carried over: storage, image.pullSecrets." in notices


MEMORY = {
    "1800M": 1800 * MIB,
    "0.836G": int(0.836 * GIB),
    "4Gi": 4 * GIB,
    "512m": 512 * MIB,
    "2.8388058789e+10": 28388058789,
    "3435973836800m": 3435973836,
}


@pytest.mark.parametrize(("text", "size"), MEMORY.items())
def test_memory_has_the_meaning_that_it_had(text, size):
    assert only(f"mem_guarantee: {text}")[0].resources == {"memory": size}


FREE = "profile_options: {o: {unlisted_choice: {enabled: true, %s}}}"
CHANGES = {
    "a setting": ("default_url: /lab", "", "p: default_url is not carried over"),
    "a key": ("", "icon: x", "icon is not carried over"),
    "a resource": ("extra_resource_limits: {hugepages-2Mi: 1Gi}", "", "hugepages-2Mi is not carried over"),
    "a template": ("environment: {WHO: '{username}'}", "", "WHO is not carried over"),
    "a secret": ("environment: {KEY: {valueFrom: {}}}", "", "KEY is not carried over"),
    "fine CPU": ("cpu_guarantee: 0.422625", "", "cpu is rounded down"),
    "no limit": ("mem_guarantee: 1G", "", "memory has no limit"),
    "no guarantee": ("mem_limit: 1G", "", "the whole limit is reserved"),
    "crossed figures": ("cpu_guarantee: 2, cpu_limit: 1", "", "above its limit"),
    "thousandths of a byte": ("mem_limit: 3435973836800m", "", "thousandths of a byte: 3.19Gi"),
    "free text for a tag": ("", FREE % "kubespawner_override: {image: 'r:{value}'}", "unlisted_choice of o is not"),
    "a loose pattern": ("", FREE % "validation_regex: lab/, kubespawner_override: {image: '{value}'}", "the whole of"),
}


@pytest.mark.parametrize(("overrides", "keys", "notice"), CHANGES.values(), ids=CHANGES)
def test_nothing_is_dropped_or_changed_silently(overrides, keys, notice):
    assert notice in only(overrides, keys)[1]


CHOICE = "profile_options: {o: {choices: {c: {allowed_groups: %s}}}}"
AUDIENCES = {
    "its groups": ("allowed_groups: [a, b]", ["a", "b"]),
    "one group, not in a list": ("allowed_groups: a", ["a"]),
    "the older name": ("allowed_teams: [a]", ["a"]),
    "an empty list": ("allowed_groups: []", []),
    "no value": ("allowed_groups: null", []),
    "a hub's own key": ("access: yaml, users: [ada]", []),
    "a slip of the hand": ("alowed_groups: [a]", []),
    "a choice's groups": (CHOICE % "[a]", ["a"]),
    "both must let one in": ("allowed_groups: [a, b], " + CHOICE % "[B, c]", ["b"]),
    "letter case does not count": ("allowed_groups: [Lab, lab, LAB]", ["Lab"]),
    "with none in common": ("allowed_groups: [a], " + CHOICE % "[b]", []),
    "a name that must be typed": (FREE % "allowed_groups: [a], kubespawner_override: {image: '{value}'}", ["a"]),
    "names that would become one": ("allowed_groups: ['a b', a-b, 'x,everyone']", ["a-b", "a-b-2", "x-everyone"]),
}


@pytest.mark.parametrize(("keys", "groups"), AUDIENCES.values(), ids=AUDIENCES)
def test_who_may_use_a_profile_is_never_widened(keys, groups):
    profile, notices = only(keys=keys)
    assert profile.audience == tuple(f"group:{name}" for name in groups)
    assert groups or "`for`" in notices


def test_an_image_that_brings_other_settings_is_a_profile_of_its_own():
    profiles, _ = imported(LIST.replace('{image: "lab/r:4"}', '{image: "lab/r:4", mem_limit: 64G}'))
    assert [name.removeprefix("shared-node-") for name in profiles] == [
        f"{size}-{image}" for size in ("small", "large") for image in ("python", "r", "other")
    ]
    assert profiles["shared-node-small-r"].resources["memory_limit"] == 64 * GIB
    assert profiles["shared-node-small-other"].audience == ("group:lab:ml",)


def test_text_that_json_has_escaped_is_read_whole():
    entry = {"display_name": "Größe 🔬", "kubespawner_override": {"environment": {"MARK": "🔬"}}}
    profile = imported(json.dumps([entry]))[0]["größe"]
    assert (profile.display_name, profile.environment) == ("Größe 🔬", {"MARK": "🔬"})


def test_repeated_names_and_defaults_are_settled():
    profiles, notices = imported("[{display_name: CPU only, default: true}, {display_name: CPU only!, default: yes}]")
    assert {name: each.default for name, each in profiles.items()} == {"cpu-only": True, "cpu-only-2": False}
    assert "cpu-only is called cpu-only-2" in notices
    assert "not kept as a default" in notices


MANY = {"slug": "p", "profile_options": {name: {"choices": {n: {} for n in "abcdefgh"}} for name in "wxyz"}}
REFUSED = {
    "nothing": ("", "values.yaml:1: It has no profileList"),
    "Python": ("c.KubeSpawner.profile_list = []", "It has no profileList"),
    "an empty list": ("singleuser:\n  profileList: []", ":2: singleuser.profileList: It has no profiles"),
    "two lists": (under("a", "profileList") + under("b", "profileList"), "second profileList"),
    "a list of words": ("- small", r"\[0\]: This must be keys with values"),
    "no name": ("- description: x", "needs a slug"),
    "a bad size": (LIST.replace("1.5G", "lots"), ":12: .*small.kubespawner_override.mem_limit: 'lots' is not a size"),
    "a size with no unit": (LIST.replace("1.5G", "16"), ":12: .*16Gi"),
    "a decimal comma": (LIST.replace("cpu_limit: 4", "cpu_limit: 1,5"), ":5: .*has a comma"),
    "a comma that splits a number": (LIST.replace("1.5G", "1,5G"), ":12: .*comma"),
    "no space after a colon": (LIST.replace("mem_limit: 1.5G", "mem_limit:2G"), ":12: .*needs a space"),
    "a bad truth": (LIST.replace("default: true", "default: maybe"), ":15: .*neither true nor false"),
    "a bad image": (LIST.replace("lab/r:4", "lab r"), "not the name of an image"),
    "a bad pattern": (LIST.replace("^lab/.+$", "(lab"), "not a regular expression"),
    "too many choices": (json.dumps([MANY]), "over 1000 profiles"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals_give_the_line_and_the_cause(text, message):
    with pytest.raises(Refusal, match=message):
        import_profiles(text, "values.yaml")
