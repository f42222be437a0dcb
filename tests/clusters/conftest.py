"""Each engine is started once in each test process, by the first test there that needs it."""

import pytest

from tests.clusters.kubernetes.engine import kubernetes
from tests.clusters.nomad.engine import nomad
from tests.clusters.postgresql.engine import postgresql

__all__ = ["kubernetes", "nomad", "postgresql"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Three groups of about one length, since most of the time goes in waiting for an engine."""
    for item in items:
        if "/kubernetes/" in item.nodeid or ("/conformance/" in item.nodeid and "kubernetes" in item.name):
            group = "first-cluster"
        elif "kubernetes" in item.name or "kubernetes" in item.fixturenames or "several" in item.nodeid:
            group = "second-cluster"
        else:
            group = "rest"
        item.add_marker(pytest.mark.xdist_group(group))
