"""JupyterHub's users' servers, run by Dibs."""

from dibs.integrations.extras import require_extra

require_extra("DibsSpawner", "jupyterhub")

from dibs.integrations.jupyterhub.spawner import DibsSpawner  # noqa: E402

__all__ = ["DibsSpawner"]
