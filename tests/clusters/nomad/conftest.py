import pytest

from tests.clusters.conformance.engines import nomad_engine
from tests.clusters.conformance.harness import Site


@pytest.fixture
def site(request, tmp_path):
    site = Site(nomad_engine(request), tmp_path)
    yield site
    site.tear_down()


@pytest.fixture
def server(site):
    return site.server()
