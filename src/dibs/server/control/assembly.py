"""Making the back ends that the flags ask for. A cluster's libraries are loaded only if it is used."""

import os
from pathlib import Path

from dibs.backends.contract import ClusterBackend, Tenancy
from dibs.backends.local.backend import LocalBackend
from dibs.backends.local.capacity import Declared
from dibs.core.reasons import Refusal, missing_extra
from dibs.core.resources import BackendName
from dibs.home import Home
from dibs.server.process.flags import IN_CLUSTER, Flags
from dibs.store.store import Store

Clusters = dict[BackendName, ClusterBackend]


def local_backend(home: Home, flags: Flags, owner: str, address: str) -> LocalBackend:
    offered = flags.cpu, flags.memory, flags.gpu, flags.gpu_model, flags.node_type, flags.label
    declared = Declared(*offered, flags.name, flags.own_role, address)
    return LocalBackend(home.spool, declared, owner, use_cgroups=not flags.no_cgroups)


def cluster_backends(flags: Flags, tenancy: Tenancy) -> Clusters:
    """Each gets a folder of its own in `tenancy.logs`."""
    made = {}
    for name in flags.clusters:
        (logs := tenancy.logs / name).mkdir(mode=0o700, exist_ok=True)
        make = _kubernetes if name is BackendName.KUBERNETES else _nomad
        made[name] = make(flags, tenancy._replace(logs=logs))
    return made


def claim_namespaces(store: Store, clusters: Clusters) -> None:
    """In another namespace, a live attempt would seem never to have been launched."""
    for name, cluster in clusters.items():
        if (used := store.claim_namespace(name, cluster.namespace)) != cluster.namespace:
            message = f"This site has work running in the {name} namespace {used}, and this server would use"
            raise Refusal("invalid", f"{message} {cluster.namespace}. Start it with {used} until that work has ended.")


def _kubernetes(flags: Flags, tenancy: Tenancy) -> ClusterBackend:
    try:
        from dibs.backends.kubernetes.backend import KubernetesBackend
    except ModuleNotFoundError:
        raise Refusal("unavailable", missing_extra("--kubernetes", "kubernetes")) from None
    kubeconfig = None if flags.kubernetes in (None, IN_CLUSTER) else Path(flags.kubernetes or "")
    return KubernetesBackend(tenancy, kubeconfig, flags.namespace)


def _nomad(flags: Flags, tenancy: Tenancy) -> ClusterBackend:
    from dibs.backends.nomad.backend import NomadBackend

    return NomadBackend(tenancy, flags.nomad or "", os.environ)
