"""A short run of tests/api/fuzzing.py, which has the long one."""

import pytest
from schemathesis.core.failures import FailureGroup

from tests.api.fuzzing import Fuzzer

# The service listens on a socket, and the node's server is there.
REFUSED_ANYWAY = {"GET /services/{name}/replicas/{id}/address": 422, "DELETE /nodes/{name}": 409}
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fuzzer(_long_lived_inert_site):
    return Fuzzer(_long_lived_inert_site)


@pytest.mark.usefixtures("inert")
def test_no_route_fails_or_departs_from_the_openapi_document(fuzzer):
    statuses = {}
    for route in fuzzer.operations:
        statuses[route] = fuzzer.try_good_request(route)
        fuzzer.fuzz(route, examples=2, seed=1)
    assert {route: status for route, status in statuses.items() if status >= 300} == REFUSED_ANYWAY


def test_an_answer_that_departs_from_the_document_is_noticed(fuzzer, monkeypatch):
    monkeypatch.setitem(fuzzer.operations, "GET /me", other := fuzzer.operations["GET /server"])
    monkeypatch.setattr(other, "path", "/api/v1/me")
    with pytest.raises(FailureGroup) as failures:
        fuzzer.try_good_request("GET /me")
    assert "is a required property" in failures.value.message


def test_no_two_schemas_want_the_same_name(fuzzer):
    """Generated clients would call them by their modules' paths."""
    assert [name for name in fuzzer.document["components"]["schemas"] if "__" in name] == []
