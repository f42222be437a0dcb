"""A client's own description of itself, with sizes and GPUs that this machine does not have."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dibs.backends.contract import Program, Sidecar, Work
from dibs.backends.nomad.job_spec import JobSpec
from dibs.backends.nomad.names import Names
from dibs.backends.nomad.nodes import Node
from dibs.core.nodes.spec import Gpu
from dibs.core.policy.model import Listen, Policy
from dibs.core.reasons import Refusal
from dibs.core.resources import Amount, Feature
from dibs.core.text.units import GIB, MIB
from dibs.documents.policy.spec import read_policy
from tests.clusters.conformance.harness import attempt

PROGRAM = Program(["true"], "/", {})


@pytest.fixture(scope="module")
def document(nomad):
    return nomad.api(f"node/{nomad.node_id('nomad-1')}")


def node_with(document, *, mhz=16000, cores=2, mib=16000, devices=None):
    has = document["NodeResources"] | {"Cpu": {"CpuShares": mhz}, "Memory": {"MemoryMB": mib}, "Devices": devices}
    attributes = document["Attributes"] | {"cpu.numcores": str(cores), "cpu.usablecompute": str(mhz)}
    return Node(document | {"NodeResources": has, "Attributes": attributes})


def allocation(mhz=1, mib=10, devices=None):
    task = {"Cpu": {"CpuShares": mhz}, "Memory": {"MemoryMB": mib}, "Devices": devices}
    return {"AllocatedResources": {"Shared": {"DiskMB": 300}, "Tasks": {"theirs": task}}}


def job_on(node, amount, policy, **parts):
    work = Work("test", "nobody", PROGRAM, amount, **parts)
    return JobSpec(attempt(1), work, node, policy, None).document(Names("0123abcd"))


def test_a_node_is_described_in_the_policys_terms(document):
    def spec(section):
        return Node(document).spec(read_policy(f"nomad: {section}", "policy.yaml"), [], oversubscribes=False)

    plain = spec("{}")
    assert (plain.cpu, plain.memory) == (int(document["Attributes"]["cpu.numcores"]) * 1000, 16000 * MIB)
    labels = {"rack": "r1", "nomad.class": "bench", "nomad.pool": "default", "nomad.datacenter": "dc1"}
    assert (dict(plain.labels), plain.node_type, plain.closed) == (labels, "bench", None)
    assert spec("{mhz_per_cpu: 4000}").cpu == 4000
    assert "docker driver is not usable" in spec("{driver: docker}").closed
    assert "no host volume data" in spec("{driver: exec, volumes: {data: {path: /data}}}").closed
    assert spec("{driver: docker}").lacks - plain.lacks == {Feature.NO_IMAGE}
    assert plain.lacks - spec("{driver: docker, image: python}").lacks == {Feature.IMAGE}
    old = Node(document | {"Attributes": document["Attributes"] | {"nomad.version": "1.7.7"}})
    assert (
        old.spec(Policy(), [], oversubscribes=False).closed == "Its Nomad agent is 1.7.7, and Dibs needs 1.9 or later."
    )
    for section in ("{image: python}", "{volumes: {data: {path: /data}}}", "{driver: podman}"):
        with pytest.raises(Refusal):
            spec(section)


@given(speed=st.integers(1000, 5000), cores=st.integers(2, 128), mib=st.integers(2000, 10**6), n=st.integers(1, 40))
def test_equal_shares_of_what_others_leave_all_fit_in_nomad(document, speed, cores, mib, n):
    mhz = speed * cores + n
    node = node_with(document, mhz=mhz, cores=cores, mib=mib)
    spec = node.spec(Policy(), [allocation(777, 333)], oversubscribes=False)
    free = spec.capacity - spec.others

    task = job_on(node, Amount(free.cpu // n, free.memory // n), Policy())["TaskGroups"][0]["Tasks"][0]

    assert spec.cpu == cores * 1000
    assert n * task["Resources"]["CPU"] + 777 <= mhz
    assert n * task["Resources"]["MemoryMB"] + 333 <= mib


def test_a_job_is_pinned_to_the_gpus_that_dibs_chose_and_nomad_finds_it_valid(document, nomad):
    instances = [{"ID": f"GPU-{letter}", "Healthy": letter != "b"} for letter in "dcba"]
    node = node_with(document, devices=[{"Vendor": "nvidia", "Type": "gpu", "Name": "T4", "Instances": instances}])
    policy = read_policy("nomad: {driver: docker, image: python}", "policy.yaml")

    spec = node.spec(policy, [allocation(devices=[{"DeviceIDs": ["GPU-c"]}])], oversubscribes=False)
    parts = {"is_replica": True, "listen": Listen.PORT, "sidecars": [Sidecar("beside", ["true"], 100, 64 * MIB)]}
    job = job_on(node, Amount(1000, GIB, (1000, 0, 0, 1000)), policy, **parts)

    assert (spec.gpus, spec.others.gpus) == ((Gpu(0, "T4"), Gpu(2, "T4"), Gpu(3, "T4")), (0, 0, 1000))
    main, beside = job["TaskGroups"][0]["Tasks"]
    (wanted,) = main["Resources"]["Devices"]
    assert (wanted["Name"], wanted["Count"], wanted["Constraints"][0]["RTarget"]) == ("nvidia/gpu/T4", 2, "GPU-a,GPU-d")
    assert (main["User"], beside["Resources"]["Devices"]) == ("65534:65534", [])
    assert nomad.api("validate/job", {"Job": job})["Error"] == ""
