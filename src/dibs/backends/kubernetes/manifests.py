"""The pods that Dibs asks for. A user chooses the command, variables, image and size, and the policy all the rest."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from dibs.backends.contract import Work
from dibs.backends.engines.shares import main_share, sidecar_shares
from dibs.backends.environment import image_environment
from dibs.backends.kubernetes import names
from dibs.backends.kubernetes.connection.api import Json
from dibs.backends.kubernetes.objects import GPU_RESOURCES
from dibs.backends.kubernetes.programs import command_in, literal
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.kubernetes import Account, Kubernetes, Toleration, Volume
from dibs.core.policy.model import Policy
from dibs.core.resources import Request
from dibs.core.text.units import MIB

PEERS = "DIBS_PEERS"
NOT_TO_BE_MOVED = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
# Otherwise Kubernetes evicts a job five minutes after its node falls silent, though the node may yet come back.
OUTLAST_SILENCE = [Toleration(f"node.kubernetes.io/{key}", effect="NoExecute") for key in ("not-ready", "unreachable")]
NO_PRIVILEGES = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
DEVICE_CHOICE = "NVIDIA_VISIBLE_DEVICES"  # NVIDIA's runtime hands over whatever this names, granted or not.
NO_GPUS = {DEVICE_CHOICE: "void", "CUDA_VISIBLE_DEVICES": ""}
_PORTABLE_NAME = re.compile(r"[-._a-zA-Z][-._a-zA-Z0-9]*")


class Launch(NamedTuple):
    site: str
    attempt: AttemptId
    work: Work
    account: Account
    gpu_resource: str = GPU_RESOURCES[0]


def pod_for(launch: Launch, policy: Policy) -> Json:
    work, settings = launch.work, policy.kubernetes
    annotations = {names.USER: work.user, names.NAME: work.name, **NOT_TO_BE_MOVED}
    if devices := work.amount.device_indexes:
        annotations[names.DEVICES] = ",".join(map(str, devices))
    sidecars = [
        _container(launch, settings, names.sidecar_container(name), share)
        for name, share in sidecar_shares(work).items()
    ]
    on_its_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [work.node]}]}
    spec = _common(settings, launch.account) | {
        "affinity": {"nodeAffinity": node_affinity(on_its_node)},
        "containers": [_container(launch, settings, names.MAIN, main_share(work)), *sidecars],
        "volumes": [{"name": name, **_source_of(volume)} for name, volume in settings.volumes.items()],
        "automountServiceAccountToken": settings.mount_token,
        "shareProcessNamespace": True,  # Else the command is process 1, which ignores a request to stop.
        "terminationGracePeriodSeconds": whole_seconds(policy.scheduling.grace),
    }
    return _pod(_metadata(launch.site, launch.attempt, annotations), spec)


def tombstone_for(site: str, attempt: AttemptId, verdict: str, settings: Kubernetes) -> Json:
    """It is never scheduled. It takes the name of an attempt that was stopped before its launch."""
    metadata = _metadata(site, attempt, {names.VERDICT: verdict})
    return idle_pod(metadata, settings, Request(1, 4 * MIB), {"schedulingGates": [{"name": names.FINALIZER}]})


def idle_pod(metadata: Json, settings: Kubernetes, request: Request, spec: Json) -> Json:
    amounts = _amounts(request.cpu, request.memory, {GPU_RESOURCES[0]: request.devices})
    container = {
        "name": names.MAIN,
        "image": settings.placeholder_image,
        "imagePullPolicy": "Never",  # It need not run to do its work.
        "resources": {"requests": amounts, "limits": amounts},
        "securityContext": NO_PRIVILEGES,
    }
    return _pod(metadata, _common(settings, settings.default_user) | {"containers": [container]} | spec)


def node_affinity(term: Json) -> Json:
    return {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}


def whole_seconds(seconds: float) -> int:
    """Never 0, which as a grace period means not waiting for the kubelet."""
    return max(1, math.ceil(seconds))


def _pod(metadata: Json, spec: Json) -> Json:
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _metadata(site: str, attempt: AttemptId, annotations: Mapping[str, str]) -> Json:
    return {
        "name": names.pod_name(site, attempt),
        "labels": names.labels_of(site, attempt),
        "annotations": annotations,
        "finalizers": [names.FINALIZER],
    }


def _common(settings: Kubernetes, account: Account) -> Json:
    tolerations = [
        {"operator": "Exists" if each.value is None else "Equal", **each._asdict()}
        for each in (*settings.tolerations, *OUTLAST_SILENCE)
    ]
    return {
        "restartPolicy": "Never",
        "enableServiceLinks": False,
        "automountServiceAccountToken": False,
        "serviceAccountName": settings.service_account,
        "runtimeClassName": settings.runtime_class,
        "priorityClassName": settings.priority_class,
        "imagePullSecrets": [{"name": name} for name in settings.pull_secrets],
        "tolerations": tolerations,
        "securityContext": {
            "runAsUser": account.uid,
            "runAsGroup": account.gid,
            "runAsNonRoot": account.uid != 0,
            "supplementalGroups": account.groups,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _container(launch: Launch, settings: Kubernetes, name: str, share: Work) -> Json:
    amount, directory = share.amount, share.program.directory
    gpus = {launch.gpu_resource: len(amount.device_indexes)}
    container = {
        "name": name,
        "image": share.image or settings.image,
        "imagePullPolicy": settings.pull_policy or share.pull_policy,
        "command": command_in(directory, share.program.command, settings),
        "env": _variables(launch, share),
        "resources": {
            "requests": _amounts(amount.cpu, amount.memory, gpus),
            "limits": _amounts(share.cpu_limit or amount.cpu, share.memory_limit or amount.memory, gpus),
        },
        "volumeMounts": [
            {"name": key, "mountPath": volume.path, "readOnly": volume.read_only, "subPath": volume.sub_path}
            for key, volume in settings.volumes.items()
        ],
        "securityContext": NO_PRIVILEGES,
    }
    if share.health is not None:  # The kubelet runs it, so Dibs needs no right to run commands in pods.
        container["readinessProbe"] = {
            "exec": {"command": command_in(directory, share.health.command, settings)},
            "periodSeconds": whole_seconds(share.health.interval),
            "timeoutSeconds": whole_seconds(share.health.timeout),
            "failureThreshold": 1,
        }
    return container


def _amounts(cpu: int, memory: int, gpus: Mapping[str, int]) -> dict[str, str]:
    return {"cpu": f"{cpu}m", "memory": str(memory), **{name: str(count) for name, count in gpus.items() if count}}


def _variables(launch: Launch, share: Work) -> list[Json]:
    values = image_environment(launch.attempt.job, launch.attempt.attempt, share)
    values.pop(DEVICE_CHOICE, None)
    if not share.amount.device_indexes:
        values |= NO_GPUS
    if share.listen is not None:
        values |= {"DIBS_LISTEN_HOST": "0.0.0.0", "DIBS_LISTEN_PORT": str(names.PORT)}
    variables: dict[str, Json] = {
        name: {"value": literal(value)}
        for name, value in values.items()
        if name in share.chosen or _PORTABLE_NAME.fullmatch(name)
    }
    if share.gang:  # The kubelet holds the container back until this exists.
        source = {"name": names.peers_name(launch.site, share.gang[0].attempt), "key": PEERS}
        variables[PEERS] = {"valueFrom": {"configMapKeyRef": source}}
    return [{"name": name, **value} for name, value in variables.items()]


def _source_of(volume: Volume) -> Json:
    if volume.claim:
        return {"persistentVolumeClaim": {"claimName": volume.claim}}
    if volume.nfs:
        server, _, export = volume.nfs.partition(":/")
        return {"nfs": {"server": server, "path": f"/{export}"}}
    if volume.host_path:
        return {"hostPath": {"path": volume.host_path, "type": "Directory"}}
    if volume.config_map:
        return {"configMap": {"name": volume.config_map}}
    if volume.secret:
        return {"secret": {"secretName": volume.secret}}
    return {"emptyDir": {"medium": "Memory" if volume.empty == "memory" else ""}}
