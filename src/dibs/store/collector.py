"""Keeping Python's garbage collector out of the way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """For making many objects that all stay. The collector would walk them again and again, and find nothing."""
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # What somebody has frozen must stay so.
            gc.freeze()
            gc.unfreeze()  # That has moved them to the oldest generation, unwalked.
        gc.enable()
