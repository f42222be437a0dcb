"""A machine has one version of cgroups, so both are also checked against files in the kernel's formats."""

from pathlib import Path

import pytest

from dibs.backends.local.launcher.cgroups import Allowance, cgroup

V1 = {"memory.limit_in_bytes": "64", "memory.soft_limit_in_bytes": "16", "memory.oom_control": "0"}
V2 = {"memory.max": "64", "memory.low": "16", "memory.oom.group": "1"}
SETTINGS = {
    "v1": (
        1,
        Allowance(500, 1500),
        V1 | {"cpu.cfs_quota_us": "150000", "cpu.shares": "512", "memory.memsw.limit_in_bytes": "64"},
    ),
    "v1, with a tiny quota and swap not accounted": (
        1,
        Allowance(1, 2),
        V1 | {"cpu.cfs_quota_us": "2000", "cpu.cfs_period_us": "1000000", "cpu.shares": "2", "memory.swappiness": "0"},
    ),
    "v2": (2, Allowance(500, 1500), V2 | {"cpu.max": "150000 100000", "cpu.weight": "50", "memory.swap.max": "0"}),
    "v2, with a tiny quota and swap not accounted": (
        2,
        Allowance(1, 2),
        V2 | {"cpu.max": "2000 1000000", "cpu.weight": "1"},
    ),
    "v2, on a kernel that cannot kill a whole cgroup for memory": (
        2,
        Allowance(1000, 1000),
        {"memory.max": "64", "memory.low": "16", "cpu.max": "100000 100000", "cpu.weight": "100"},
    ),
    "v2, with more cores than it can weigh": (
        2,
        Allowance(128_000, 128_000),
        V2 | {"cpu.max": "12800000 100000", "cpu.weight": "10000"},
    ),
}
READINGS = {
    1: {
        "memory.stat": "rss 1\ntotal_cache 50\ntotal_rss 30\ntotal_shmem 4\n",
        "memory.max_usage_in_bytes": "90\n",
        "memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n",
    },
    2: {"memory.stat": "anon 30\nfile 50\nshmem 4\n", "memory.peak": "90\n", "memory.events": "oom 1\noom_kill 1\n"},
}


@pytest.mark.parametrize(("version", "cpu", "expected"), SETTINGS.values(), ids=SETTINGS)
def test_limits_are_set(tmp_path: Path, version: int, cpu: Allowance, expected: dict[str, str]) -> None:
    for name in expected:
        (tmp_path / name).touch()

    cgroup(version, {"cpu": str(tmp_path), "memory": str(tmp_path)}).create(cpu, Allowance(16, 64))

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == expected


@pytest.mark.parametrize(("version", "files"), READINGS.items(), ids=["v1", "v2"])
def test_memory_is_read(tmp_path: Path, version: int, files: dict[str, str]) -> None:
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    group = cgroup(version, {"memory": str(tmp_path)})

    assert (group.memory_in_use(), group.peak_less_cache(), group.ran_out_of_memory()) == (34, 40, True)


CPU_READINGS = {
    "v1": (1, "cpuacct.usage", "1500000000\n", 1.5),
    "v1, with cpuacct mounted elsewhere": (1, "cpu.stat", "nr_periods 3\n", None),
    "v2": (2, "cpu.stat", "usage_usec 1500000\nuser_usec 1000000\n", 1.5),
}


@pytest.mark.parametrize(("version", "name", "text", "seconds"), CPU_READINGS.values(), ids=CPU_READINGS)
def test_cpu_time_is_read(tmp_path: Path, version: int, name: str, text: str, seconds: float | None) -> None:
    (tmp_path / name).write_text(text)

    assert cgroup(version, {"cpu": str(tmp_path)}).cpu_time() == seconds
