import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.backends.harness import Harness

# Only root can make accounts, and serve them.
collect_ignore = [] if os.geteuid() == 0 else ["test_shared_replicas.py"]


def _harness(root: Path, *, use_cgroups: bool) -> Iterator[Harness]:
    harness = Harness(root, use_cgroups=use_cgroups)
    yield harness
    harness.tear_down()
    assert harness.cgroups() == []


@pytest.fixture(params=[True, False], ids=["cgroups_if_offered", "without_cgroups"])
def local(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Harness]:
    yield from _harness(tmp_path, use_cgroups=request.param)


@pytest.fixture
def best(tmp_path: Path) -> Iterator[Harness]:
    """For behaviour that cgroups have no part in."""
    yield from _harness(tmp_path, use_cgroups=True)
