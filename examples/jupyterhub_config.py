"""A hub whose users' servers run in Dibs. Start it with: jupyterhub -f examples/jupyterhub_config.py

On a shared server, run it as root or as one of the policy's `admins`. On a personal one, only you can start a server.
"""

import sys
from pathlib import Path

c = get_config()  # noqa: F821

c.JupyterHub.spawner_class = "dibs"
c.JupyterHub.ip = "127.0.0.1"  # Put TLS in front before opening it to others.
c.JupyterHub.allow_named_servers = True
c.JupyterHub.cleanup_servers = False  # Servers outlive the hub, and the next one finds them.
c.JupyterHub.concurrent_spawn_limit = 0  # The hub counts everyone who waits in Dibs's queue as starting.

# Everyone with an account on this machine, by their password.
c.Authenticator.allow_all = True

# A server has none of the hub's variables, its PATH included. Its user must be able to run this.
c.Spawner.cmd = [str(Path(sys.executable).with_name("jupyterhub-singleuser"))]
c.Spawner.environment = {"SHELL": "/bin/bash"}
