import signal

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.site", "tests.shared.lab")

from tests.site import POLICY, Site  # noqa: E402
from tests.terminal import Terminal  # noqa: E402

# A script's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.load_profile("ci")  # On any machine: the same examples each time, and none timed.


@pytest.fixture
def terminal():
    made = Terminal()
    yield made
    made.close()


@pytest.fixture
def fresh(tmp_path):
    """A site whose server has never run."""
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture(scope="session")
def _long_lived_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    yield site.start("--cpu", "4", "--memory", "8Gi", "--gpu", "2", "--gpu-model", "Tesla T4")
    site.close()


@pytest.fixture
def site(_long_lived_site, tmp_path):
    """An idle server with 4 CPUs, 8Gi and two declared GPUs, which earlier tests have used too."""
    _long_lived_site.work_in(tmp_path)
    yield _long_lived_site
    _long_lived_site.clear()
    _long_lived_site.client.apply_policy(POLICY)
