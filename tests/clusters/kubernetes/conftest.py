import pytest

from tests.clusters.conformance.engines import kubernetes_engine
from tests.clusters.conformance.harness import Site
from tests.clusters.kubernetes.parts import Admin


@pytest.fixture
def admin(kubernetes):
    admin = Admin(kubernetes)
    yield admin
    admin.tidy()


@pytest.fixture
def site(request, admin, tmp_path):
    site = Site(kubernetes_engine(request), tmp_path, owner=None)
    yield site
    site.tear_down()


@pytest.fixture
def server(site):
    return site.server()
