"""How to make each back end."""

from dibs.backends.local.backend import LocalBackend
from dibs.backends.local.capacity import Declared
from dibs.core.text.units import GIB
from tests.clusters.conformance.harness import Engine


def local_engine(request):
    def backend_for(tenancy):
        return LocalBackend(tenancy.logs, Declared(cpu=8000, memory=8 * GIB), tenancy.owner)

    return Engine("local", backend_for, "", request.getfixturevalue("tmp_path"))


def kubernetes_engine(request):
    from dibs.backends.kubernetes.backend import KubernetesBackend

    cluster = request.getfixturevalue("kubernetes")

    def backend_for(tenancy):
        return KubernetesBackend(tenancy, cluster.kubeconfig, cluster.namespace)

    return Engine("kubernetes", backend_for, cluster.policy, cluster.scratch)


def nomad_engine(request):
    from dibs.backends.nomad.backend import NomadBackend

    cluster = request.getfixturevalue("nomad")

    def backend_for(tenancy):
        return NomadBackend(tenancy, cluster.url, cluster.environment)

    return Engine("nomad", backend_for, cluster.policy, cluster.scratch)


CLUSTERS = {"kubernetes": kubernetes_engine, "nomad": nomad_engine}
ENGINES = {"local": local_engine, **CLUSTERS}
