"""Every job's timeline as JSON lines, for tools that follow a file."""

import json
import logging
import shutil
from collections.abc import Sequence
from io import FileIO
from pathlib import Path

from dibs.core.events import TimelineEvent
from dibs.core.text.units import MIB
from dibs.documents.jobs.views import event_view
from dibs.home import private

FILE_SIZE = 32 * MIB

log = logging.getLogger(__name__)


class EventLog:
    """Not logging's rotating handler, which would take a tenth of the time that the server spends on a job."""

    def __init__(self, path: Path, *, by_copying: bool = False) -> None:
        """A shared server can neither rename nor open files, so it sets a full one aside `by_copying`."""
        self._path = path
        self._file = _appending_to(path)
        self._older = _appending_to(f"{path}.1") if by_copying else None

    def write(self, events: Sequence[TimelineEvent]) -> None:
        if not events:
            return
        try:
            if self._file.tell() >= FILE_SIZE:
                self._set_aside()
            lines = "".join(json.dumps(event_view(event)) + "\n" for event in events).encode()
            if (written := self._file.write(lines)) < len(lines):
                self._file.truncate(self._file.tell() - written)  # Or the next line would be joined to half of one.
                raise OSError("the disk is full")
        except OSError as error:
            log.warning("%s lacks some events, which the database has: %s", self._path, error)

    def _set_aside(self) -> None:
        if self._older is None:
            self._path.replace(f"{self._path}.1")
            full, self._file = self._file, _appending_to(self._path)
            full.close()
        else:
            self._older.truncate(0)
            self._file.seek(0)
            shutil.copyfileobj(self._file, self._older)
            self._file.truncate(0)

    def close(self) -> None:
        self._file.close()
        if self._older is not None:
            self._older.close()


def _appending_to(path: Path | str) -> FileIO:
    return FileIO(path, "a+", opener=private)
