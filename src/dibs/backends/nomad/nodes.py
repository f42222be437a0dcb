"""A Nomad client in Dibs' terms. Ours is rounded down and others' up, so what Dibs thinks fits does fit."""

import math
from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple

from dibs.backends.contract import NodeFacts
from dibs.backends.engines.nodes import LACKED, why_unfit
from dibs.backends.nomad.api import Json
from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.policy.nomad import Driver, Nomad
from dibs.core.resources import Amount, BackendName, Feature, Labels, on_devices
from dibs.core.text.units import MIB, WHOLE, format_bytes, format_count, format_cpu

OLDEST_AGENT = (1, 9)
FEWEST_LOG_FILES, MOST_LOG_FILES = 16, 64


class LogRoom(NamedTuple):
    """What Nomad keeps of a task's output: enough for a server that was away to copy all that Dibs would keep."""

    files: int
    file_mib: int

    @classmethod
    def under(cls, policy: Policy) -> "LogRoom":
        mib = math.ceil(policy.logs.max_size / MIB)
        return cls(min(max(mib, FEWEST_LOG_FILES), MOST_LOG_FILES) + 1, math.ceil(mib / MOST_LOG_FILES))

    @property
    def disk_mib(self) -> int:
        return self.files * self.file_mib + 1


class Device(NamedTuple):
    id: str
    kind: str  # As a job asks for it: "nvidia/gpu/Tesla T4".
    model: str
    healthy: bool


class Node:
    def __init__(self, document: Json) -> None:
        self._document = document
        self.id: str = document["ID"]
        self.name: str = document["Name"]
        self.pool: str = document.get("NodePool") or "default"
        self.version: int = document["ModifyIndex"]
        self.created: int = document["CreateIndex"]
        self.is_up: bool = document["Status"] in ("ready", "initializing")
        self._attributes: dict[str, str] = document["Attributes"] or {}
        has, kept = document["NodeResources"], document["ReservedResources"]
        self._total_mhz: int = has["Cpu"]["CpuShares"]
        self._cores: int = int(self._attributes.get("cpu.numcores") or has["Cpu"]["TotalCpuCores"] or 1)
        usable = int(self._attributes.get("cpu.usablecompute", self._total_mhz))
        self._mhz: int = max(0, min(usable, self._total_mhz - kept["Cpu"]["CpuShares"]))
        self._total_mib: int = has["Memory"]["MemoryMB"]
        self._mib: int = max(0, self._total_mib - kept["Memory"]["MemoryMB"])
        self._disk_mib: int = has["Disk"]["DiskMB"] - kept["Disk"]["DiskMB"]
        self._overhead = Amount()
        self.devices = sorted(
            Device(each["ID"], f"{group['Vendor']}/gpu/{group['Name']}", group["Name"], each["Healthy"])
            for group in has["Devices"] or ()
            if group["Type"] == "gpu"
            for each in group["Instances"]
        )

    @property
    def why_down(self) -> str:
        return f"Nomad has stopped hearing from {self.name}. Check the machine, its network and its Nomad agent."

    def mhz_for(self, millicores: int, settings: Nomad) -> int:
        return math.floor(millicores * self._mhz_per_millicore(settings))

    def spec(self, policy: Policy, others: Collection[Json], *, oversubscribes: bool) -> NodeSpec:
        """`others` are the live allocations here that are not this site's."""
        settings, resources = policy.nomad, [each["AllocatedResources"] for each in others]
        on_every_node = [each["AllocatedResources"] for each in others if each.get("JobType") == "system"]
        always = self._taken_by(on_every_node, settings)
        self._overhead = overhead = Amount(always.cpu, always.memory)
        disk = self._disk_mib - sum(each["Shared"]["DiskMB"] for each in resources)
        most_jobs = disk // LogRoom.under(policy).disk_mib
        if most_allocations := self._document.get("NodeMaxAllocs"):
            most_jobs = min(most_jobs, most_allocations - len(resources))
        return NodeSpec(
            self.name,
            max(0, self._millicores(settings) - overhead.cpu),
            max(0, self._mib * MIB - overhead.memory),
            tuple(Gpu(index, device.model) for index, device in enumerate(self.devices) if device.healthy),
            node_type=(self._document["Meta"] or {}).get("node_type") or self._document["NodeClass"] or None,
            labels=self._labels(),
            backend=BackendName.NOMAD,
            lacks=_lacking(settings, oversubscribes=oversubscribes),
            address=self._attributes.get("unique.network.ip-address"),
            others=self._taken_by(resources, settings) - overhead,
            most_jobs=max(0, most_jobs),
            closed=self._why_closed(settings),
        )

    def facts(self, settings: Nomad) -> NodeFacts:
        speed = f"{float(self._mhz_per_millicore(settings) * WHOLE):g} MHz a CPU"
        source = "nomad.mhz_per_cpu" if settings.mhz_per_cpu else f"over {format_count(self._cores, 'core')}"
        derivation = [
            f"Nomad finds {self._total_mhz} MHz and keeps {self._total_mhz - self._mhz}. "
            f"At {speed} ({source}), that leaves {format_cpu(self._millicores(settings))}.",
            f"Nomad finds {format_bytes(self._total_mib * MIB)} of memory and keeps "
            f"{format_bytes((self._total_mib - self._mib) * MIB)}, which leaves {format_bytes(self._mib * MIB)}.",
        ]
        if self._overhead.cpu or self._overhead.memory:
            derivation.append(f"System jobs always take {self._overhead.total.describe()} of that.")
        if self.devices:
            healthy = sum(device.healthy for device in self.devices)
            derivation.append(f"Nomad's device plugins find {format_count(healthy, 'healthy GPU')}.")
        return NodeFacts(derivation, *self._enforcement(settings.driver))

    def _enforcement(self, driver: Driver) -> tuple[dict[str, str], list[str]]:
        cgroup, raw = f"cgroup v{self._attributes.get('os.cgroups.version', '?')}", driver is Driver.RAW_EXEC
        enforcement = {
            "cpu": f"{cgroup} shares",
            "memory": cgroup,
            "gpu": "CUDA_VISIBLE_DEVICES" if raw else "Nomad's device plugin",
            "processes": cgroup if raw else "pid namespace",
        }
        gaps = [
            "Whoever may read jobs in Dibs' Nomad namespace can read each job's command and variables.",
            "CPU is shared out by weight: a job can use more than it asked for while the node has some to spare.",
            "Anyone who can reach the node can reach a replica's port, or take it before the replica does.",
        ]
        if driver is not Driver.DOCKER:
            gaps.append(f"Nomad's {driver} driver can leave a job in root's group, though never as root.")
        if raw:
            gaps.append("Nomad's folder for a job, with its log, is open to others on the node until the job ends.")
        if raw and self.devices:
            gaps.append("GPUs are assigned, not fenced: a job can change CUDA_VISIBLE_DEVICES.")
        return enforcement, gaps

    def _mhz_per_millicore(self, settings: Nomad) -> Fraction:
        return Fraction(settings.mhz_per_cpu or Fraction(self._total_mhz or 1, self._cores), WHOLE)

    def _millicores(self, settings: Nomad) -> int:
        return math.floor(self._mhz / self._mhz_per_millicore(settings))

    def _taken_by(self, resources: list[Json], settings: Nomad) -> Amount:
        tasks = (task for each in resources for task in each["Tasks"].values())
        held = {each for task in tasks for group in task["Devices"] or () for each in group["DeviceIDs"]}
        mhz = sum(_peak(each, "Cpu", "CpuShares") for each in resources)
        return Amount(
            min(math.ceil(mhz / self._mhz_per_millicore(settings)), self._millicores(settings)),
            min(sum(_peak(each, "Memory", "MemoryMB") for each in resources), self._mib) * MIB,
            on_devices((index for index, each in enumerate(self.devices) if each.healthy and each.id in held), WHOLE),
        )

    def _labels(self) -> Labels:
        document = self._document
        meta = {key: value for key, value in (document["Meta"] or {}).items() if not key.startswith("connect.")}
        own = {"class": document["NodeClass"], "pool": self.pool, "datacenter": document["Datacenter"]}
        return tuple(sorted((meta | {f"nomad.{key}": value for key, value in own.items() if value}).items()))

    def _why_closed(self, settings: Nomad) -> str | None:
        document = self._document
        driver = (document["Drivers"] or {}).get(settings.driver) or {}
        if document["Status"] != "ready":
            return "Its Nomad agent is still starting."
        if document["Drain"]:
            return "Nomad is draining it."
        if document["SchedulingEligibility"] != "eligible":
            return f"It is ineligible in Nomad. To undo that: nomad node eligibility -enable {self.id[:8]}"
        system, version = (self._attributes.get(key, "") for key in ("kernel.name", "nomad.version"))
        if unfit := why_unfit(system, "Nomad agent", version, OLDEST_AGENT):
            return unfit
        if not driver.get("Healthy"):
            state = driver.get("HealthDescription") or "not enabled"
            return f"Its {settings.driver} driver is not usable ({state}). Enable it there, or change nomad.driver."
        if missing := [each.name for each in settings.volumes if each.name not in (document["HostVolumes"] or {})]:
            return f"It has no host volume {missing[0]}. Add it to the client, or take it out of nomad.volumes."
        return None


def _peak(resources: Json, kind: str, unit: str) -> int:
    """As Nomad counts an allocation: tasks that run only before or after the main ones reuse their room."""
    stages = {"prestart": 0, "main": 0, "poststop": 0}
    throughout = 0
    for name, task in resources["Tasks"].items():
        lifecycle = (resources.get("TaskLifecycles") or {}).get(name) or {}
        hook = lifecycle.get("Hook", "main")
        if hook == "prestart" and lifecycle["Sidecar"]:
            throughout += task[kind][unit]
        else:
            stages[hook if hook in stages else "main"] += task[kind][unit]
    return throughout + max(stages.values())


def _lacking(settings: Nomad, *, oversubscribes: bool) -> frozenset[Feature]:
    images = settings.driver is Driver.DOCKER
    lacks = {Feature.IMAGE: not images, Feature.NO_IMAGE: images and not settings.image}
    lacks[Feature.MEMORY_LIMIT] = not oversubscribes
    return LACKED | {feature for feature, lacking in lacks.items() if lacking}
