import pytest

from tests.api.inert import open_inert_site


@pytest.fixture(scope="package")
def _long_lived_inert_site():
    with open_inert_site() as opened:
        yield opened


@pytest.fixture
def inert(_long_lived_inert_site):
    """Earlier tests have used it too. Whatever it logs, or its death, fails the test."""
    logged = len(_long_lived_inert_site.log)
    yield _long_lived_inert_site
    assert (_long_lived_inert_site.log[logged:], _long_lived_inert_site.process.poll()) == ("", None)
