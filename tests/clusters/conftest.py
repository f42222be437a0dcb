"""Each engine is started once, by the first test that needs it."""

from tests.clusters.kubernetes.engine import kubernetes
from tests.clusters.nomad.engine import nomad
from tests.clusters.postgresql.engine import postgresql

__all__ = ["kubernetes", "nomad", "postgresql"]
