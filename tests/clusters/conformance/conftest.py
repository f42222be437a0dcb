"""Each test runs on every back end. `-k nomad` picks one."""

import pytest

from tests.clusters.conformance.engines import ENGINES
from tests.clusters.conformance.harness import Site


@pytest.fixture(params=ENGINES)
def engine(request):
    return ENGINES[request.param](request)


@pytest.fixture
def site(engine, tmp_path):
    site = Site(engine, tmp_path)
    yield site
    site.tear_down()


@pytest.fixture
def server(site):
    return site.server()
