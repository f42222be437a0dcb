"""Profiles through the command line, the client and a real server."""

import json

import pytest

from dibs import DibsError
from dibs.core.text.units import GIB, MIB
from tests.profiles.parts import container, kube_list, kube_node, kube_pod

NODES, PODS = [kube_node("a")], [kube_pod("p", "a", container("1", "2Gi"))]
PROFILE_LIST = "- {display_name: Small, kubespawner_override: {mem_limit: 1800M, cpu_limit: 1, default_url: /lab}}"


def test_figures_and_files_need_no_server(fresh):
    shares = fresh.json("profiles", "generate", "--cpu", 8, "--memory", "32Gi", "--shares", "1,2,4,8", "--margin", 0)
    assert [(each["share"], each["resources"]) for each in shares] == [
        (n, {"cpu": 8 // n, "memory": 32 * GIB // n, "gpu": 0}) for n in (1, 2, 4, 8)
    ]

    for name, items in {"nodes": NODES, "pods": PODS, "both": NODES + PODS}.items():
        (fresh.work / name).write_text(kube_list(*items))
    apart = fresh.dibs("profiles", "generate", "nodes", "--pods", "pods", "--margin", 0)
    with (fresh.work / "both").open() as both:
        assert fresh.dibs("profiles", "generate", "-", "--margin", 0, stdin=both).stdout == apart.stdout
    assert "memory: 30Gi" in apart.stdout
    assert "take 1 CPU and 2Gi" in apart.stderr

    (fresh.work / "values.yaml").write_text(PROFILE_LIST)
    imported = fresh.dibs("profiles", "import", "values.yaml")
    assert "memory: 1800Mi" in imported.stdout
    assert "default_url is not carried over" in imported.stderr

    assert "values.yaml:1: This is not JSON" in fresh.refusal("profiles", "generate", "values.yaml")
    assert "--shares: 'half'" in fresh.refusal("profiles", "generate", "--shares", "half")
    assert not fresh.home.exists()


def test_generated_profiles_are_applied_listed_run_and_exported(site):
    version = site.client.policy()["version"]
    text = site.dibs("profiles", "generate", "--shares", "2,4", "--margin", 0).stdout
    assert "share: 1/4" in text
    assert site.client.policy()["version"] == version

    site.client.apply_policy(text)
    listed = site.json("profiles", "list")
    drafts = site.client.generate_profiles(shares=[2, 4], margin=0)
    assert [each | {"notices": []} for each in drafts] == [
        each | {"definition": draft["definition"]} for each, draft in zip(listed, drafts, strict=True)
    ]
    half = listed[0]
    assert half["resources"] == {"cpu": 2, "memory": 4 * GIB, "gpu": 1}
    assert half["name"] in site.dibs("profiles", "list").stdout

    job = site.client.wait(site.submit(["true"], profile=half["name"]))
    assert (job["state"], job["resources"], job["limits"]) == ("succeeded", half["resources"], half["limits"])

    exported = site.json("profiles", "export")["profileList"]
    assert [each["kubespawner_override"]["mem_guarantee"] for each in exported] == [4 * GIB, 2 * GIB]
    again = site.client.import_profiles(site.dibs("profiles", "export").stdout)["profiles"]
    assert [each["resources"] for each in again] == [each["resources"] for each in listed]


def test_the_api_reads_the_same_sources(site):
    as_text = site.client.generate_profiles(nodes=kube_list(*NODES), pods=kube_list(*PODS), shares="1", margin=0)
    assert as_text[0]["resources"] == {"cpu": 7, "memory": 30 * GIB, "gpu": 0}
    assert site.client.generate_profiles(nodes={"items": NODES + PODS}, shares=[1], margin=0) == as_text
    assert site.client.generate_profiles(cpu=7, memory="30Gi", margin=0)[0]["resources"] == as_text[0]["resources"]
    with pytest.raises(DibsError, match="The most shares it has is 980") as refused:
        site.client.generate_profiles(cpu=1, memory="30Gi", shares=[1000])
    assert refused.value.details == {"most": 980}
    with pytest.raises(DibsError, match=r"hub\.yaml:1: It has no profileList"):
        site.client.import_profiles("hub: {}", file_name="hub.yaml")


def test_memory_suffixes_mean_the_same_everywhere(site):
    """As reported in kubernetes#103761 and zero-to-jupyterhub-k8s#3539."""
    assert site.client.job(site.submit(["true"], memory="512m"))["resources"]["memory"] == 512 * MIB

    site.client.apply_policy("{rules: [{max: {memory: 1800M}}], profiles: {p: {resources: {memory: 1800M}}}}")
    ids = [
        site.dibs("submit", "--memory", "1800M", "--", "true").stdout.strip(),
        site.dibs("submit", "--profile", "p", "--", "true").stdout.strip(),
        site.submit(["true"], memory="1800M"),
    ]
    sizes = [
        *map(site.client.job, ids),
        *site.client.profiles(),
        *site.client.import_profiles(PROFILE_LIST)["profiles"],
    ]
    assert [each["resources"]["memory"] for each in sizes] == [1800 * MIB] * 5
    assert site.client.export_profiles()["profileList"][0]["kubespawner_override"]["mem_limit"] == 1800 * MIB
    with pytest.raises(DibsError, match="the most that"):
        site.submit(["true"], memory=1800 * MIB + 1)

    (site.work / "node.json").write_text(json.dumps(kube_node("a", memory="3435973836800m")))
    result = site.dibs("profiles", "generate", "node.json", "--shares", 1, "--margin", 0, "--json")
    assert json.loads(result.stdout)[0]["resources"]["memory"] == int(3.2 * GIB)
    assert "3.19Gi of memory allocatable" in result.stderr


def test_an_image_is_checked_and_then_not_run(site):
    site.client.apply_policy("profiles: {p: {images: {python: 'lab/python:3.12', r: 'lab/r:4'}}}")
    assert "not in lab/python:3.12" in site.dibs("run", "--profile", "p", "--", "true").stderr
    assert "Its images are python and r" in site.refusal("submit", "--profile", "p", "--image", "julia", "--", "true")
    assert "cannot run lab/r:4" in site.refusal("submit", "--profile", "p", "--image", "r", "--", "true")


TWO_PROFILES = """
profiles:
  gpu: {resources: {gpu: 1}, image: "lab/cuda:12", labels: {accelerator: t4}, environment: {FROM_PROFILE: gpu}}
  small: {resources: {cpu: 1, memory: 256Mi}}
"""


def test_the_last_profile_does_not_leak_into_the_next_start(fresh):
    """As reported in kubespawner#546 and #691."""
    fresh.start("--cpu", "2", "--memory", "1Gi", "--gpu", "0", policy=TWO_PROFILES)
    stored = fresh.client.profiles(), fresh.client.export_profiles()
    assert "accelerator=t4" in fresh.refusal("submit", "--profile", "gpu", "--", "true")
    small = fresh.submit(["sh", "-c", "echo ${FROM_PROFILE-nothing}"], profile="small")
    assert fresh.output(small) == "nothing\n"
    assert (fresh.client.profiles(), fresh.client.export_profiles()) == stored

    (fresh.work / "policy.yaml").write_text(TWO_PROFILES)
    (fresh.work / "two-users.yaml").write_text("""
    nodes: [{name: a, cpu: 2, memory: 1Gi}]
    jobs:
      - {user: ada, profile: gpu, runs_for: 1s}
      - {user: ada, profile: small, runs_for: 1s}
      - {user: bo, profile: small, runs_for: 1s}
    """)
    refused, *others = fresh.json("simulate", "two-users.yaml", "--policy", "policy.yaml")["jobs"]
    assert refused["state"] == "refused"
    plain = {"state": "succeeded", "resources": {"cpu": 1, "memory": 256 * MIB, "gpu": 0}, "labels": {}, "image": None}
    assert [{key: job[key] for key in plain} for job in (fresh.client.job(small), *others)] == [plain] * 3
