"""What the tests of profiles are made from: a site's state, and objects as `kubectl` prints them."""

import json

from dibs.core.admission.requests import Choice, resolve_terms
from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.state.model import State
from dibs.core.text.units import GIB
from dibs.documents.policy.spec import read_policy
from dibs.profiles import generating


def node(name="a", node_type="big", cpu=8000, memory=32 * GIB, gpus=0):
    return NodeSpec(name, cpu, memory, tuple(Gpu(index, "A100") for index in range(gpus)), node_type=node_type)


def state_of(policy, *nodes):
    state = State(read_policy(policy, "policy.yaml"))
    for spec in nodes or [node()]:
        state.set_node(spec)
    return state


def terms(state, profile=None, user="ada", image=None, **asked):
    return resolve_terms(state, state.person(user), "job", asked, Choice(profile=profile, image=image))


def generated(**source):
    return generating.generate(generating.source_from_flags(source))


def kube_node(name, node_type="big", cpu="8", memory="32Gi", spec=None, **more):
    labels = {"node.kubernetes.io/instance-type": node_type} if node_type else {}
    status = {"allocatable": {"cpu": cpu, "memory": memory, "pods": "110", **more}}
    return {"kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": spec or {}, "status": status}


def container(cpu="0", memory="0", **more):
    return {"resources": {"requests": {"cpu": cpu, "memory": memory}}, **more}


def kube_pod(name, on, *containers, owner="DaemonSet", phase="Running", annotations=None, **spec):
    metadata = {"name": name, "ownerReferences": owner and [{"kind": owner}], "annotations": annotations}
    spec |= {"nodeName": on, "containers": list(containers)}
    return {"kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": phase}}


def kube_list(*items):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=4)
