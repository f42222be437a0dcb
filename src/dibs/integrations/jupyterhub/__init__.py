"""JupyterHub's users' servers, run by Dibs."""

from dibs.integrations.jupyterhub.spawner import DibsSpawner

__all__ = ["DibsSpawner"]
