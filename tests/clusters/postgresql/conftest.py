from contextlib import ExitStack, closing

import pytest

from dibs.store.postgresql.election import Election
from dibs.store.store import Store
from tests.clusters.postgresql.servers import member


@pytest.fixture
def location(url):
    return url


@pytest.fixture
def url(postgresql):
    return postgresql.new_database()


@pytest.fixture
def closed_later():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def join(url, closed_later):
    def join(name, **differences):
        election = closed_later(Election(url, member(name)._replace(**differences)))
        election.join()
        return election

    return join


@pytest.fixture
def store(url, join, closed_later):
    """The leader's."""
    store = closed_later(Store(url))
    store.lead(join("first").beat(may_lead=True).epoch)
    return store
