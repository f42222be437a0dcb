import json
import subprocess
import sys
from pathlib import Path

from dibs.core.text.units import GIB, MIB
from dibs.profiles.exporting import export
from dibs.profiles.importing import import_profiles
from dibs.profiles.views import listed_for
from dibs.profiles.writing import as_policy, as_yaml
from tests.profiles.parts import node, state_of

POLICY = """
groups: {ml: {members: [ada]}}
profiles:
  eighth:
    display_name: "<b>R&D</b>"
    node_type: n2-highmem-4
    share: 1/8
    images:
      python: lab/python:3.12
      "on": {image: lab/torch:latest, default: true, for: "group:ml"}
    free_image: {pattern: "(?i)lab/[a-z]+:[0-9]+|scratch", for: "group:ml"}
  gpu:
    for: ["group:ml", "user:cy"]
    resources: {cpu: 2, memory: 1800M, memory_limit: 3G, gpu: 1}
    image: lab/cuda:12
    labels: {spot: "no"}
    environment: {FORMAT: "{username} {}", AT: "1:30"}
  small: {default: true, resources: {cpu: 500m, memory: 1G}, free_image: {}}
"""
NODES = node("a", "n2-highmem-4", 3450, 28967406928), node("b", None, gpus=1)
KUBECONFIG = {
    "current-context": "none",
    "contexts": [{"name": "none", "context": {"cluster": "none"}}],
    "clusters": [{"name": "none", "cluster": {"server": "http://cluster.invalid"}}],
    "users": [],
}


def exported(policy=POLICY, user=None):
    state = state_of(policy, *NODES)
    result = export(state, user and state.person(user))
    return {each["slug"]: each for each in result["profileList"]}, "\n".join(result["notices"])


def values():
    return as_yaml({"profileList": list(exported()[0].values())})


def spawned(folder, *choices):
    (folder / "kubeconfig").write_text(json.dumps(KUBECONFIG))
    command = [sys.executable, Path(__file__).with_name("spawn.py"), json.dumps(choices)]
    environment = {"KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder)}
    result = subprocess.run(command, input=values(), env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_real_kubespawner_starts_pods_with_the_same_bytes(tmp_path):
    eighth, gpu, default, listed, typed, too_long = spawned(
        tmp_path,
        {"profile": "eighth"},
        {"profile": "gpu"},
        {},
        {"profile": "eighth", "image": "python"},
        {"profile": "eighth", "image--unlisted-choice": "Lab/r:4"},
        {"profile": "eighth", "image--unlisted-choice": "lab/r:4.elsewhere/x"},
    )
    assert eighth["spawner"] == [3548507348, 3548507348, 0.422, 3.381]
    assert eighth["requests"] == {"cpu": 0.422, "memory": 3548507348}
    assert eighth["limits"] == {"cpu": 3.381, "memory": 3548507348}
    assert eighth["node_selector"] == {"node.kubernetes.io/instance-type": "n2-highmem-4"}
    assert "&lt;b&gt;R&amp;D&lt;/b&gt;" in eighth["form"]

    assert gpu["requests"] == {"cpu": 2, "memory": 1800 * MIB}
    assert gpu["limits"] == {"cpu": 2, "memory": 3 * GIB, "nvidia.com/gpu": "1"}
    assert (gpu["node_selector"], gpu["image"]) == ({"spot": "no"}, ["lab/cuda:12", "IfNotPresent"])
    assert (gpu["environment"]["FORMAT"], gpu["environment"]["AT"]) == ("{username} {}", "1:30")

    assert default["requests"] == default["limits"] == {"cpu": 0.5, "memory": GIB}
    assert [each["image"] for each in (eighth, listed, typed)] == [
        ["lab/torch:latest", "Always"],
        ["lab/python:3.12", "IfNotPresent"],
        ["Lab/r:4", "Always"],
    ]
    assert "failed validation" in too_long["refused"]


def test_a_person_gets_only_what_is_open_to_them():
    profiles, notices = exported(user="bo")
    option = profiles["eighth"]["profile_options"]["image"]
    assert (list(profiles), list(option["choices"]), notices) == (["eighth", "small"], ["python"], "")
    assert option["choices"]["python"]["default"]
    assert "unlisted_choice" not in option
    assert "allowed_groups" not in json.dumps(exported(user="ada"))


def test_an_administrator_gets_all_with_their_groups():
    profiles, notices = exported()
    option = profiles["eighth"]["profile_options"]["image"]
    for restricted in profiles["gpu"], option["choices"]["on"], option["unlisted_choice"]:
        assert restricted["allowed_groups"] == ["ml"]
    assert "gpu is not exported for cy" in notices
    assert "KubeSpawner by itself ignores allowed_groups" in notices


def test_what_kubespawner_cannot_do_is_said():
    profiles, notices = exported("""
    profiles:
      personal: {for: "user:ada"}
      closed: {images: {a: {image: a, for: []}}}
      part: {resources: {gpu: 0.5}}
      gone: {node_type: old, share: 1/2}
      alone: {node_type: b, dedicated: true, pool: default, resources: {time_limit: 1h}}
    """)
    assert list(profiles) == ["alone"]
    assert profiles["alone"]["kubespawner_override"]["node_selector"] == {"kubernetes.io/hostname": "b"}
    assert notices.count("It is left out.") == 4
    assert "alone goes without its pool and time_limit" in notices
    assert "alone is dedicated" in notices


def test_an_export_imports_as_the_same_profiles():
    imported = import_profiles(values(), "values.yaml")
    after = state_of(as_policy(imported["profiles"]) + "groups: {ml: {members: [ada]}}", *NODES)
    before = state_of(POLICY, *NODES)
    for user in "ada", "bo":
        old, new = (
            [
                each | {"share": None, "free_image": bool(each["free_image"])}
                for each in listed_for(state, state.person(user))
            ]
            for state in (before, after)
        )
        assert new == old
    assert after.policy.profiles["gpu"].environment == before.policy.profiles["gpu"].environment
