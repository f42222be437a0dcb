"""Reads the nodes and pods that `kubectl get -o json` prints."""

import json
import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from dibs.core.reasons import Refusal
from dibs.core.resources import Request
from dibs.core.units import WHOLE, unreadable
from dibs.documents.fields import read_by
from dibs.documents.problems import problems_in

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


Quantities = dict[str, Annotated[Fraction, read_by(parse_quantity)]]


class _Part(BaseModel):
    """Only what is needed of an object, whose other keys are passed over."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: object) -> object:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class _Owner(_Part):
    kind: str = ""


class _Metadata(_Part):
    name: str
    namespace: str = ""
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: tuple[_Owner, ...] = ()


class _Taint(_Part):
    key: str = ""
    effect: str = ""


class _NodeSpec(_Part):
    taints: tuple[_Taint, ...] = ()


class _Status(_Part):
    allocatable: Quantities = Field(default_factory=dict)
    phase: str = ""


class Node(_Part):
    metadata: _Metadata
    spec: _NodeSpec = _NodeSpec()
    status: _Status = _Status()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def type(self) -> str | None:
        return next(filter(None, map(self.metadata.labels.get, TYPE_LABELS)), None)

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


class _Resources(_Part):
    requests: Quantities = Field(default_factory=dict)


class _Container(_Part):
    resources: _Resources = _Resources()
    restart_policy: str = ""


class _PodSpec(_Part):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources = _Resources()
    overhead: Quantities = Field(default_factory=dict)

    def request(self, resource: str) -> Fraction:
        """As Kubernetes counts it: init containers run one at a time, beside the sidecars that came before them."""
        sidecars = while_starting = Fraction()
        for container in self.init_containers:
            asked = container.resources.requests.get(resource, 0)
            while_starting = max(while_starting, sidecars + asked)
            sidecars += asked if container.restart_policy == "Always" else 0
        running = sidecars + sum(container.resources.requests.get(resource, 0) for container in self.containers)
        return self.resources.requests.get(resource, max(running, while_starting)) + self.overhead.get(resource, 0)


class Pod(_Part):
    metadata: _Metadata
    spec: _PodSpec
    status: _Status = _Status()

    @property
    def is_overhead(self) -> bool:
        """A daemon set's pod, or a static one, which belongs to its node."""
        owners = {owner.kind for owner in self.metadata.owner_references}
        on_every_node = owners & {"DaemonSet", "Node"} or "kubernetes.io/config.mirror" in self.metadata.annotations
        return bool(on_every_node) and self.status.phase not in ("Succeeded", "Failed")


def requested_by(pods: Iterable[Pod]) -> Request:
    """Rounded up, pod by pod."""
    cpu = memory = gpus = 0
    for pod in pods:
        cpu += math.ceil(pod.spec.request("cpu") * WHOLE)
        memory += math.ceil(pod.spec.request("memory"))
        gpus += math.ceil(sum(map(pod.spec.request, GPU_RESOURCES)))
    return Request(cpu, memory, gpus * WHOLE)


class Listing(NamedTuple):
    nodes: list[Node]
    pods: list[Pod]


def read_listing(content: object, name: str) -> Listing:
    """A list of either kind or both, its bare items, or one object: as text, or already parsed."""
    data = _parsed(content, name) if isinstance(content, str) else content
    items = (data["items"] or []) if isinstance(data, dict) and "items" in data else data
    listing = Listing([], [])
    for index, item in enumerate(items if isinstance(items, list) else [items]):
        if not isinstance(item, dict) or "metadata" not in item:
            raise Refusal("invalid", f"{name}: This is not what `kubectl get -o json` prints: an item has no metadata.")
        if (kind := _kind_of(item)) == "node":
            listing.nodes.append(_read(Node, item, f"{name}: items[{index}]"))
        elif kind == "pod":
            listing.pods.append(_read(Pod, item, f"{name}: items[{index}]"))
    return listing


def _parsed(text: str, name: str) -> object:
    advice = "Give it one output of `kubectl get ... -o json`, and nothing else."
    try:
        return json.loads(text.removeprefix("\N{BYTE ORDER MARK}"), parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        cause = f"This is not JSON ({error.msg.removesuffix(' at').lower()})." if text.strip() else "It is empty."
        raise Refusal("invalid", f"{name}:{error.lineno}: {cause} {advice}", file=name, line=error.lineno) from None
    except RecursionError:
        raise Refusal("invalid", f"{name}: It is nested too deep. {advice}") from None


def _kind_of(item: dict[str, Any]) -> str:
    """The API server leaves `kind` off the items of a list."""
    spec = item.get("spec")
    return str(item.get("kind") or ("pod" if isinstance(spec, dict) and "containers" in spec else "node")).lower()


Part = TypeVar("Part", bound=_Part)


def _read(model: type[Part], item: object, where: str) -> Part:
    try:
        return model.model_validate(item)
    except ValidationError as error:
        raise Refusal("invalid", f"{where}.{problems_in(error.errors())[0]}") from None
