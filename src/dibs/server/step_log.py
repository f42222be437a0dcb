"""Every job's timeline as JSON lines, for tools that follow a file."""

import json
import logging
from collections.abc import Sequence
from logging.handlers import RotatingFileHandler
from pathlib import Path

from dibs.core.events import Step
from dibs.core.units import MIB
from dibs.documents.views import step_view

FILE_SIZE = 32 * MIB


class StepLog:
    def __init__(self, path: Path) -> None:
        self._file = RotatingFileHandler(path, maxBytes=FILE_SIZE, backupCount=1)

    def write(self, steps: Sequence[Step]) -> None:
        if steps:
            self._file.emit(logging.makeLogRecord({"msg": "\n".join(json.dumps(step_view(step)) for step in steps)}))

    def close(self) -> None:
        self._file.close()
