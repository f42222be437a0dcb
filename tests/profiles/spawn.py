"""Loads Helm values from stdin into the real KubeSpawner, and prints what each choice in argv[1] would start.

It is a program of its own because the Kubernetes client reads KUBECONFIG when it is imported. Nothing is sent anywhere.
"""

import asyncio
import json
import sys
from types import SimpleNamespace

import yaml
from kubespawner import KubeSpawner
from traitlets.config import Config


async def outcome(profile_list, options):
    user = SimpleNamespace(name="ada", id=1, url="/user/ada/")
    config = Config({"KubeSpawner": {"profile_list": profile_list, "namespace": "test"}})
    spawner = KubeSpawner(config=config, user=user, _mock=True)
    spawner.user_options = options
    try:
        await spawner.load_user_options()
    except ValueError as error:
        return {"refused": str(error)}
    pod = (await spawner.get_pod_manifest()).spec
    notebook = pod.containers[0]
    return {
        "spawner": [spawner.mem_guarantee, spawner.mem_limit, spawner.cpu_guarantee, spawner.cpu_limit],
        "requests": notebook.resources.requests,
        "limits": notebook.resources.limits,
        "node_selector": pod.node_selector,
        "image": [notebook.image, notebook.image_pull_policy],
        "environment": {each.name: each.value for each in notebook.env},
        "form": await spawner.get_options_form(),
    }


async def main():
    profile_list = yaml.safe_load(sys.stdin)["profileList"]  # YAML 1.1, like Helm's.
    print(json.dumps([await outcome(profile_list, options) for options in json.loads(sys.argv[1])]))


asyncio.run(main())
