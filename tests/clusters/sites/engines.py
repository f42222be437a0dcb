"""What a Dibs server needs in order to use each of the test clusters."""

from typing import NamedTuple

from tests.site import POLICY


class Engine(NamedTuple):
    name: str
    cluster: object
    flags: tuple
    environment: dict

    @property
    def policy(self):
        return f"{POLICY}\n{self.cluster.policy}\n"

    def site(self, name):
        """With a folder to work in that the cluster shares."""
        (work := self.cluster.scratch / name).mkdir()
        return {"work": work, "policy": self.policy, "environment": self.environment}


def engine_named(name, request):
    cluster = request.getfixturevalue(name)
    listen = ("--listen", f"{cluster.host_address}:0")
    if name == "kubernetes":
        return Engine(name, cluster, ("--kubernetes", cluster.kubeconfig, *listen), {})
    return Engine(name, cluster, ("--nomad", cluster.url, *listen), cluster.environment)
