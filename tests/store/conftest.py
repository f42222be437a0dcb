"""The tests that use these fixtures run again from tests/clusters/postgresql, which has its own."""

from contextlib import closing

import pytest

from dibs.store.store import Store


@pytest.fixture
def location(tmp_path):
    return tmp_path / "dibs.db"


@pytest.fixture
def store(location):
    with closing(Store(location)) as store:
        yield store
