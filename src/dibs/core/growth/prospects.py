"""What a node of each node type would be like."""

from collections.abc import Collection
from dataclasses import replace

from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.policy.growth import RaisableType, Source
from dibs.core.policy.model import Policy
from dibs.core.resources import Amount, BackendName, Feature

# Until a cluster has a node that says for itself.
_USUALLY_LACKED = frozenset({Feature.FREEZE, Feature.GPU_SHARE, Feature.SOCKET})


def prospects_of(policy: Policy, nodes: Collection[NodeSpec], as_found: dict[RaisableType, NodeSpec]) -> list[NodeSpec]:
    """Notes real nodes in `as_found`: one that is smaller than was written must not be raised again for one job."""
    for node in nodes:
        if node.cpu and node.node_type in policy.sources and not node.controls:
            as_found[policy.sources[node.type].type] = node
    prospects = []
    for name, source in policy.sources.items():
        if not source.type.most:
            continue
        spec = as_found.get(source.type) or _as_written(source, nodes)
        bare = replace(spec, name=f"a new {name}", others=Amount(), most_jobs=None, closed=None, address=None)
        prospects.append(replace(bare, pools=(source.pool,), slots=policy.control.slots(spec.cpu, spec.memory)))
    return prospects


def _as_written(source: Source, nodes: Collection[NodeSpec]) -> NodeSpec:
    kind, by_command = source.type, bool(source.growth.raise_command)
    backends = (BackendName.NOMAD, BackendName.KUBERNETES) if by_command else (BackendName.KUBERNETES,)
    sibling = next((node for node in nodes if node.cpu and node.backend in backends), None)
    backend, lacks = (sibling.backend, sibling.lacks) if sibling else (backends[0], _USUALLY_LACKED)
    gpus = tuple(Gpu(index, kind.gpu_model) for index in range(kind.gpu))
    return NodeSpec("", kind.cpu, kind.memory, gpus, kind.name, kind.labels, backend=backend, lacks=lacks)
