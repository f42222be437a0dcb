"""What nodes have and what pods ask for, as Kubernetes counts it. Profiles share this, so it needs no client."""

import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator
from pydantic.alias_generators import to_camel

from dibs.core.resources import Request
from dibs.core.text.units import WHOLE, unreadable

TYPE_LABELS = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
NAME_LABEL = "kubernetes.io/hostname"
GPU_RESOURCES = ("nvidia.com/gpu", "amd.com/gpu")
_CONTROL_TAINTS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")

_QUANTITY = re.compile(r"\+?([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE]([-+]?[0-9]{1,2})|([A-Za-z]{0,2}))")
_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}


def parse_quantity(text: str) -> Fraction:
    """With Kubernetes' meaning: G is 10^9, Gi is 2^30 and m is a thousandth."""
    match = _QUANTITY.fullmatch(text.strip())
    if match is None or (match[3] or "") not in _SUFFIXES:
        raise unreadable(text, "a Kubernetes quantity", "500m, 2, 512Mi or 4G")
    return Fraction(match[1]) * _SUFFIXES[match[3] or ""] * Fraction(10) ** int(match[2] or 0)


Quantities = dict[str, Annotated[Fraction, PlainValidator(lambda value: parse_quantity(str(value)))]]


class Part(BaseModel):
    """Only what is needed of an object, whose other keys are passed over."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True, hide_input_in_errors=True)  # Pods hold secrets.

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: object) -> object:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class _Owner(Part):
    kind: str = ""


class _Metadata(Part):
    name: str
    namespace: str = ""
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: tuple[_Owner, ...] = ()


class Taint(Part):
    key: str = ""
    value: str = ""
    effect: str = ""


class _NodeSpec(Part):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class _Condition(Part):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class _Address(Part):
    type: str = ""
    address: str = ""


class _Endpoint(Part):
    port: int = Field(default=10250, alias="Port")


class _Daemons(Part):
    kubelet_endpoint: _Endpoint = _Endpoint()


class _NodeInfo(Part):
    operating_system: str = ""
    kubelet_version: str = ""


class _NodeStatus(Part):
    node_info: _NodeInfo = _NodeInfo()
    allocatable: Quantities = Field(default_factory=dict)
    conditions: tuple[_Condition, ...] = ()
    addresses: tuple[_Address, ...] = ()
    daemon_endpoints: _Daemons = _Daemons()


class Node(Part):
    metadata: _Metadata
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def type(self) -> str | None:
        return next(filter(None, map(self.metadata.labels.get, TYPE_LABELS)), None)

    @property
    def address(self) -> str | None:
        return next((each.address for each in self.status.addresses if each.type == "InternalIP"), None)

    @property
    def gpu_resource(self) -> str:
        return next(filter(self.status.allocatable.get, GPU_RESOURCES), GPU_RESOURCES[0])

    @property
    def allocatable(self) -> Request:
        amounts = self.status.allocatable
        gpus = sum(amounts.get(name, 0) for name in GPU_RESOURCES)
        return Request(int(amounts.get("cpu", 0) * WHOLE), int(amounts.get("memory", 0)), int(gpus) * WHOLE)

    @property
    def most_pods(self) -> float:
        return int(self.status.allocatable["pods"]) if "pods" in self.status.allocatable else math.inf

    @property
    def is_kept_for_control(self) -> bool:
        return any(taint.key in _CONTROL_TAINTS and taint.effect != "PreferNoSchedule" for taint in self.spec.taints)


class _Resources(Part):
    requests: Quantities = Field(default_factory=dict)


class _Container(Part):
    name: str = ""
    resources: _Resources = _Resources()
    restart_policy: str = ""


class _PodSpec(Part):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources = _Resources()
    overhead: Quantities = Field(default_factory=dict)


class _ContainerStatus(Part):
    name: str = ""
    resources: _Resources | None = None
    allocated_resources: Quantities = Field(default_factory=dict)


class _PodStatus(Part):
    phase: str = ""
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()


class Pod(Part):
    metadata: _Metadata
    spec: _PodSpec
    status: _PodStatus = _PodStatus()

    @property
    def is_overhead(self) -> bool:
        """A daemon set's pod, or a static one, which belongs to its node."""
        owners = {owner.kind for owner in self.metadata.owner_references}
        on_every_node = owners & {"DaemonSet", "Node"} or "kubernetes.io/config.mirror" in self.metadata.annotations
        return bool(on_every_node) and self.status.phase not in ("Succeeded", "Failed")

    def request(self, resource: str) -> Fraction:
        """As Kubernetes counts it: init containers run one at a time, beside the sidecars that came before them."""
        spec, sidecars, while_starting = self.spec, Fraction(), Fraction()
        for container in spec.init_containers:
            held = self._held_by(container, resource)
            while_starting = max(while_starting, sidecars + held)
            sidecars += held if container.restart_policy == "Always" else 0
        running = sidecars + sum(self._held_by(container, resource) for container in spec.containers)
        return spec.resources.requests.get(resource, max(running, while_starting)) + spec.overhead.get(resource, 0)

    def _held_by(self, container: _Container, resource: str) -> Fraction:
        """While it is being resized it holds the larger size, unless the new one can never be given."""
        sizes = [container.resources.requests]
        for status in (*self.status.container_statuses, *self.status.init_container_statuses):
            if status.name == container.name and status.resources is not None:
                if any(
                    (each.type, each.reason) == ("PodResizePending", "Infeasible") for each in self.status.conditions
                ):
                    sizes.clear()
                sizes += [status.resources.requests, status.allocated_resources]
        return max(size.get(resource, Fraction()) for size in sizes)


def requested_by(pods: Iterable[Pod]) -> Request:
    """Rounded up, pod by pod."""
    cpu = memory = gpus = 0
    for pod in pods:
        cpu += math.ceil(pod.request("cpu") * WHOLE)
        memory += math.ceil(pod.request("memory"))
        gpus += math.ceil(sum(map(pod.request, GPU_RESOURCES)))
    return Request(cpu, memory, gpus * WHOLE)
