"""Python's garbage collector, set for a process that holds many jobs."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 100_000  # At Python's 700, collecting takes a seventh of a large pass.


def collect_seldom() -> None:
    """And never among what is in memory now."""
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
