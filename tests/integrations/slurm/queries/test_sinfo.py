"""The layouts are those of Slurm 22.05."""

import shlex

import pytest

from dibs.integrations.slurm import sinfo
from dibs.integrations.slurm.queries.node_fields import Member, Partition
from tests.site import POLICY


def test_a_node_goes_from_idle_to_drained(site, slurm, node, me):
    state = "sinfo -ho '%P %t %T %C %F'"
    assert slurm(state) == ["default* idle idle 0/4/0/4 0/1/0/1"]
    site.submit(["sleep", "600"], cpu=0.5, gpu=1)
    assert slurm(state) == ["default* mix mixed 1/3/0/4 1/0/0/1"]
    assert slurm("sinfo -hO 'Memory: ,AllocMem: ,Gres: ,GresUsed:'") == ["8192 512 gpu:tesla_t4:2 gpu:tesla_t4:1"]
    site.submit(["sleep", "600"], cpu=3.5)
    assert slurm(state) == ["default* alloc allocated 4/0/0/4 1/0/0/1"]
    assert slurm("sinfo -hR") == slurm("sinfo -h -t idle") == slurm("sinfo -h -n other") == []

    site.client.drain_node(node, note="bad disk")
    try:
        assert slurm(state) == ["default* drng draining 4/0/0/4 1/0/0/1"]
        site.clear()
        assert slurm(state) == ["default* drain drained 0/0/4/4 0/0/1/1"]
        assert slurm("sinfo -hR -o '%E %u %N'") == [f"bad disk {me} {node}"]
    finally:
        site.client.resume_node(node)


def test_partitions_are_pools_with_the_callers_time_limit(site, slurm, node):
    pools = f"pools: {{gpu: {{nodes: [{node}]}}, spare: {{nodes: [gone]}}}}"
    site.client.apply_policy(f"{POLICY}\n{pools}\nrules: [{{for: everyone, max: {{time_limit: 36h}}}}]")

    assert slurm("sinfo -p gpu,spare") == [
        "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST",
        f"gpu          up 1-12:00:00      1   idle {node}",
        "spare        up 1-12:00:00      0    n/a ",
    ]


SEVERAL = {
    "": [
        "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST",
        "main*        up   infinite      2   idle n[1-2]",
        "main*        up   infinite      1  down* n3",
        "gpu          up 1-12:00:00      1   idle n2",
    ],
    "-s": [
        "PARTITION AVAIL  TIMELIMIT   NODES(A/I/O/T) NODELIST",
        "main*        up   infinite          0/2/1/3 n[1-3]",
        "gpu          up 1-12:00:00          0/1/0/1 n2",
    ],
    "-N": [
        "NODELIST   NODES PARTITION STATE ",
        "n1             1     main* idle  ",
        "n2             1     main* idle  ",
        "n2             1       gpu idle  ",
        "n3             1     main* down* ",
    ],
    "-o '%c %D %N'": ["CPUS NODES NODELIST", "4+ 3 n[1-3]"],
    "-he -o '%c %N' -S -c": ["16 n2", "4 n[1,3]"],
}


@pytest.mark.parametrize(("options", "lines"), SEVERAL.items())
def test_nodes_share_a_line_if_what_is_shown_of_them_is_the_same(site, capsys, options, lines):
    (real,) = site.client.nodes()
    large = real | {"name": "n2", "capacity": real["capacity"] | {"cpu": 16}}
    nodes = real | {"name": "n1"}, large, real | {"name": "n3", "state": "unreachable"}
    members = [
        *(Member(Partition("main", True), node) for node in nodes),
        Member(Partition("gpu", False, 129600), large),
    ]

    sinfo.show(members, sinfo.OPTIONS.parse(shlex.split(options)))

    assert capsys.readouterr().out.splitlines() == lines
