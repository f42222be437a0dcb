"""A machine has one version of cgroups, so both are also checked against files in the kernel's formats."""

from pathlib import Path

import pytest

from dibs.backends.local.launcher.cgroups import cgroup

SETTINGS = {
    "v1": (1, 1500, {"cpu.cfs_quota_us": "150000", "memory.limit_in_bytes": "64", "memory.memsw.limit_in_bytes": "64"}),
    "v1, with a tiny quota and swap not accounted": (
        1,
        2,
        {
            "cpu.cfs_quota_us": "2000",
            "cpu.cfs_period_us": "1000000",
            "memory.limit_in_bytes": "64",
            "memory.swappiness": "0",
        },
    ),
    "v2": (2, 1500, {"cpu.max": "150000 100000", "memory.max": "64", "memory.oom.group": "1", "memory.swap.max": "0"}),
    "v2, with a tiny quota and swap not accounted": (
        2,
        2,
        {"cpu.max": "2000 1000000", "memory.max": "64", "memory.oom.group": "1"},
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
def test_limits_are_set(tmp_path: Path, version: int, cpu: int, expected: dict[str, str]) -> None:
    for name in expected:
        (tmp_path / name).touch()

    cgroup(version, {"cpu": str(tmp_path), "memory": str(tmp_path)}).create(cpu, 64)

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == expected


@pytest.mark.parametrize(("version", "files"), READINGS.items(), ids=["v1", "v2"])
def test_memory_is_read(tmp_path: Path, version: int, files: dict[str, str]) -> None:
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    group = cgroup(version, {"memory": str(tmp_path)})

    assert (group.memory_in_use(), group.peak_less_cache(), group.ran_out_of_memory()) == (34, 40, True)
