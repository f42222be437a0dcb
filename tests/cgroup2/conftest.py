"""These tests run only in the guest that `make test-cgroup2` boots, since they change its units and cgroups."""

from pathlib import Path

import pytest

from tests.backends.conftest import best  # noqa: F401


def pytest_runtest_setup():
    if "systemd.unit=trial.service" not in Path("/proc/cmdline").read_text():
        pytest.exit("Run these with `make test-cgroup2`.", returncode=1)
