"""Every job's timeline as JSON lines, for tools that follow a file."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from dibs.core.events import Step
from dibs.core.units import MIB
from dibs.documents.views import step_view

FILE_SIZE = 32 * MIB

log = logging.getLogger(__name__)


class StepLog:
    """Not logging's rotating handler, which would take a tenth of the time that the server spends on a job."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("ab", buffering=0)

    def write(self, steps: Sequence[Step]) -> None:
        if not steps:
            return
        try:
            if self._file.tell() >= FILE_SIZE:
                self._path.replace(f"{self._path}.1")
                full, self._file = self._file, self._path.open("ab", buffering=0)
                full.close()
            self._file.write("".join(json.dumps(step_view(step)) + "\n" for step in steps).encode())
        except OSError as error:
            log.warning("%s lacks some steps, which the database has: %s", self._path, error)

    def close(self) -> None:
        self._file.close()
