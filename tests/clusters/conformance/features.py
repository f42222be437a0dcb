"""A back end either does a thing, or its nodes say that it cannot and the core refuses it by name."""

import pytest

from dibs.core.reasons import Refusal
from dibs.core.resources import Feature
from tests.core.cluster import Cluster, job

# As the manuals have it, on the clusters and with the policies that the tests use.
LACKING = {
    "local": {Feature.IMAGE},
    "kubernetes": {Feature.FREEZE, Feature.GPU_SHARE, Feature.SOCKET},
    "nomad": {Feature.IMAGE, Feature.FREEZE, Feature.GPU_SHARE, Feature.SOCKET, Feature.MEMORY_LIMIT},
}
JOBS = {
    Feature.IMAGE: {"image": "python:3.12"},
    Feature.FREEZE: {"preempt": "freeze"},
    Feature.GPU_SHARE: {"gpu": 0.5},
    Feature.MEMORY_LIMIT: {"memory": "64Mi", "memory_limit": "256Mi"},
}


def has(server, feature):
    """If not, it has been seen to be declared and refused."""
    lacking = feature in LACKING[server.site.engine.name]
    assert all((feature in node.lacks) == lacking for node in server.nodes)
    if lacking and feature in JOBS:
        with pytest.raises(Refusal) as refused:
            Cluster(*server.nodes).submit(job("wanting", **JOBS[feature]))
        assert refused.value.reason.code == "unsupported"
    return not lacking
