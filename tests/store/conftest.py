"""The tests that use these fixtures run again from tests/clusters/postgresql, which has its own."""

from contextlib import closing

import pytest

from dibs.store.store import Store


@pytest.fixture
def new_location(tmp_path):
    return lambda name="dibs": tmp_path / f"{name}.db"


@pytest.fixture
def store(new_location):
    with closing(Store(new_location())) as store:
        yield store
