"""Copies of what attempts print on a cluster, which outlast the engine's own."""

import shutil
from pathlib import Path

from dibs.backends import logs
from dibs.backends.contract import LogChunk
from dibs.backends.local.launcher.spool import is_sidecar_name, log_segments
from dibs.core.jobs.ids import AttemptId

SEGMENTS = 8


class KeptLog:
    """Past its cap it keeps the first segment and the latest ones."""

    def __init__(self, directory: Path, cap: int) -> None:
        self._directory, self._segment_size = directory, cap // SEGMENTS
        segments = log_segments(str(directory))
        self._starts = [start for start, _ in segments]
        self.written = segments[-1][1] if segments else 0  # Kept or not, by this server or one before it.

    def append(self, data: bytes) -> None:
        while data:
            if not self._starts or self.written - self._starts[-1] >= self._segment_size:
                self._begin_segment()
            room = self._starts[-1] + self._segment_size - self.written
            with self._segment(self._starts[-1]).open("ab") as segment:
                self.written += segment.write(data[:room])
            data = data[room:]

    def clear(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)
        self._starts, self.written = [], 0

    def _begin_segment(self) -> None:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._starts.append(self.written)
        while len(self._starts) > SEGMENTS:
            self._segment(self._starts.pop(1)).unlink(missing_ok=True)

    def _segment(self, start: int) -> Path:
        return self._directory / f"log.{start}"


class KeptLogs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def open(self, attempt: AttemptId, cap: int, sidecar: str | None = None) -> KeptLog:
        return KeptLog(self._directory(attempt, sidecar), cap)

    def read(self, attempt: AttemptId, offset: int, most: int, sidecar: str | None = None) -> LogChunk:
        if sidecar is not None and not is_sidecar_name(sidecar):
            return LogChunk(b"", max(0, offset), more=False)
        return logs.read(self._directory(attempt, sidecar), offset, most)

    def _directory(self, attempt: AttemptId, sidecar: str | None) -> Path:
        return self._folder / str(attempt.job) / (f"{attempt.attempt}-{sidecar}" if sidecar else str(attempt.attempt))
