"""Capacity and the choice of cgroups, from trees of files laid out as each kind of machine lays them out."""

from pathlib import Path

import pytest

from dibs.backends.local import gpus
from dibs.backends.local.capacity import Bound, Declared, Machine, detect, offer
from dibs.backends.local.launcher.hierarchy import needs_own_scope, own_cgroups, take_hierarchy
from dibs.core.events import NodeSeen
from dibs.core.nodes.spec import Gpu, Role
from dibs.core.policy.model import Logs, Policy, Reserve
from dibs.core.text.units import GIB, MIB
from tests.backends.harness import Harness

V2 = {"proc/cgroup": "0::/lab/dibs\n", "proc/mountinfo": "1 0 0:1 / {root}/c\\040g rw shared:1 - cgroup2 none rw\n"}
LIMITED = {
    "v2, by an ancestor": {
        **V2,
        "c g/lab/memory.max": f"{256 * MIB}\n",
        "c g/lab/cpu.max": "50000 100000\n",
        "c g/lab/dibs/memory.max": "max\n",
        "c g/lab/dibs/cpu.max": "max 100000\n",
    },
    "v1, in a container that sees only its own part": {
        "proc/cgroup": "2:memory:/docker/abc\n1:cpu,cpuacct:/docker/abc/inner\n0::/\n",
        "proc/mountinfo": (
            "1 0 0:1 /docker/abc {root}/memory ro - cgroup cgroup rw,memory\n"
            "2 0 0:2 /docker/abc {root}/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
        ),
        "memory/memory.limit_in_bytes": f"{256 * MIB}\n",
        "cpu/cpu.cfs_quota_us": "25000\n",
        "cpu/cpu.cfs_period_us": "50000\n",
        "cpu/inner/cpu.cfs_quota_us": "-1\n",
        "cpu/inner/cpu.cfs_period_us": "100000\n",
    },
    "v1, by an ancestor that is out of sight": {
        "proc/cgroup": "1:cpu,memory:/\n",
        "proc/mountinfo": "1 0 0:1 / {root}/both ro - cgroup cgroup rw,cpu,memory\n",
        "both/memory.limit_in_bytes": "9223372036854771712\n",
        "both/memory.stat": f"cache 0\nhierarchical_memory_limit {256 * MIB}\n",
        "both/cpu.cfs_quota_us": "50000\n",
        "both/cpu.cfs_period_us": "100000\n",
    },
}
TWO_GPUS = {"GPU-aa11": Gpu(0, "T4"), "GPU-ab22": Gpu(1, "A100")}
HOST = Machine(
    [Bound(16_000, "the machine has")],
    [Bound(64 * GIB, "the machine has"), Bound(4 * GIB, "the server's cgroup allows")],
    gpus.Inventory((Gpu(1, "A100"),), "one was found"),
)


def lay_out(root: Path, files: dict[str, str]) -> str:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text.format(root=root))
    return str(root / "proc")


@pytest.mark.parametrize("files", LIMITED.values(), ids=LIMITED)
def test_the_servers_own_cgroup_bounds_what_is_offered(tmp_path: Path, files: dict[str, str]) -> None:
    offered = offer(detect(lay_out(tmp_path, files)), Declared(), Reserve())

    assert (offered.cpu, offered.memory) == (500, 192 * MIB)
    assert "allows 0.5 CPUs" in offered.derivation[0]


def test_a_mount_from_outside_the_cgroup_namespace_is_not_taken_for_our_own_cgroup(tmp_path: Path) -> None:
    files = {"proc/cgroup": "0::/\n", "proc/mountinfo": "1 0 0:1 /../.. {root} rw - cgroup2 none rw\n"}

    assert own_cgroups(lay_out(tmp_path, files)) == {}


def test_the_node_says_how_it_reached_its_memory() -> None:
    offered = offer(HOST, Declared(), Reserve(memory=GIB))

    assert offered.memory == 3 * GIB
    assert offered.derivation[1] == (
        "Memory: the machine has 64Gi; the server's cgroup allows 4Gi; the policy reserves 1Gi for the system; "
        "so 3Gi can be given to jobs."
    )


OFFERS = {
    "declared figures are exact": (Declared(200, 9 * GIB, 0), Reserve(1000, GIB), (200, 9 * GIB, ())),
    "a reserve can take everything": (Declared(gpu=0), Reserve(99_000, 99 * GIB), (0, 0, ())),
    "declared GPUs are the real ones": (Declared(1, 1, 1), Reserve(), (1, 1, (Gpu(1, "A100"),))),
    "unless there are too few": (Declared(1, 1, 2, "T4"), Reserve(), (1, 1, (Gpu(0, "T4"), Gpu(1, "T4")))),
}


@pytest.mark.parametrize(("declared", "reserve", "expected"), OFFERS.values(), ids=OFFERS)
def test_offer(declared: Declared, reserve: Reserve, expected: tuple[object, ...]) -> None:
    assert offer(HOST, declared, reserve)[:3] == expected


@pytest.mark.parametrize(
    ("visible", "devices"),
    [(None, [0, 1]), ("", []), ("1", [1]), ("1, 0", [0, 1]), ("GPU-ab", [1]), ("GPU-a", []), ("0,-1,1", [0])],
)
def test_the_server_offers_only_the_gpus_it_may_see(
    monkeypatch: pytest.MonkeyPatch, visible: str | None, devices: list[int]
) -> None:
    monkeypatch.setattr(gpus, "_ask_driver", lambda: TWO_GPUS)

    assert [gpu.device for gpu in gpus.find_gpus(visible).gpus] == devices


def test_the_node_is_reported_again_only_when_a_policy_changes_its_capacity(best: Harness) -> None:
    (before,) = best.reports
    best.backend.set_policy(Policy(logs=Logs(MIB)))
    best.backend.set_policy(Policy(reserve=Reserve(cpu=100)))

    assert [report.node.cpu for report in best.reports if isinstance(report, NodeSeen)] == [
        before.node.cpu,
        before.node.cpu - 100,
    ]


@pytest.mark.parametrize(("residents", "shared"), [("7\n", False), ("7\n8\n", True)], ids=["alone", "beside a shell"])
def test_under_v2_only_our_own_processes_are_ever_moved(tmp_path: Path, residents: str, shared: bool) -> None:
    own = {"type": "domain", "controllers": "memory pids", "procs": residents, "subtree_control": ""}
    files = V2 | {f"c g/lab/dibs/cgroup.{name}": text for name, text in own.items()}
    files |= {"c g/cgroup.controllers": "cpu memory pids", "c g/lab/dibs/dibs-server/cgroup.procs": ""}
    places = own_cgroups(lay_out(tmp_path, files))

    assert needs_own_scope(places, {7}) == shared
    take_hierarchy(places, {7})
    written = [
        (tmp_path / "c g/lab/dibs" / name).read_text()
        for name in ("dibs-server/cgroup.procs", "cgroup.subtree_control")
    ]
    assert written == (["", ""] if shared else ["7", "+memory"])


def test_a_server_that_only_controls_offers_what_one_process_can_use_unless_it_is_told():
    offers = [offer(HOST, Declared(cpu, role=Role.CONTROL), Reserve()) for cpu in (None, 8000)]
    assert [each.cpu for each in offers] == [2000, 8000]
