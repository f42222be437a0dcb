"""A short run of tests/api/fuzzing.py, which has the long one."""

from tests.api.fuzzing import Fuzzer

# The service listens on a socket, and the node's server is there.
REFUSED_ANYWAY = {"GET /services/{name}/replicas/{id}/address": 422, "DELETE /nodes/{name}": 409}


def test_no_route_fails_or_departs_from_the_openapi_document(inert):
    fuzzer, statuses = Fuzzer(inert), {}
    for route in fuzzer.operations:
        statuses[route] = fuzzer.try_good_request(route)
        fuzzer.fuzz(route, examples=2, seed=1)
    assert {route: status for route, status in statuses.items() if status >= 300} == REFUSED_ANYWAY
