"""What supervisor.sh has said of a task. It runs as the task's owner, so nothing here is trusted to be well formed."""

import re
import time
from collections import deque
from contextlib import suppress

from dibs.backends.engines.endings import KILLED, quoted
from dibs.backends.nomad.output import Files, Stream

TICKS_A_SECOND = 100
CHECKS_KEPT, LONGEST_LINE = 32, 1024
TIMED_OUT = (124, KILLED)


class Notes(Stream):
    def __init__(self, task: str, health_timeout: float = 0) -> None:
        super().__init__(f"{task}.stderr")
        self._health_timeout, self._unfinished = health_timeout, b""
        self.started = self.interrupted = self.restarted = self.ended = False
        self.refusal: str | None = None
        self.status: int | None = None
        self.memory_kills = 0
        self.spent: float | None = None  # CPU seconds in all, once it has ended.
        self.cpu_time, self._reading = 0.0, 0.0
        self.metered_at: float | None = None
        self.checks: deque[str | None] = deque(maxlen=CHECKS_KEPT)

    async def pull(self, files: Files) -> bool:
        latest = max(files.sizes_of(self._name), default=0)
        if self._number < latest - 1:  # Only an old replica has so much, and only its latest news matters.
            self._number, self._offset, self.started = latest - 1, 0, True
        return await super().pull(files)

    def _next_file(self, *, missed: bool) -> None:
        self.started = True

    def _take(self, data: bytes, *, is_last: bool) -> int:
        *lines, unfinished = (self._unfinished + data).split(b"\n")
        self._unfinished = unfinished[:LONGEST_LINE]
        for line in lines:
            key, _, rest = line[:LONGEST_LINE].decode(errors="replace").partition(" ")
            with suppress(ValueError, OverflowError):
                self._hear(key, rest)
        return len(data)

    def _hear(self, key: str, rest: str) -> None:
        if key in ("started", "interrupted", "restarted", "ended"):
            setattr(self, key, True)
        elif key == "refused":
            self.refusal = quoted(rest)
        elif key == "exited":
            self.status = int(rest) % 256
        elif key == "oom":
            self.memory_kills = int(rest)
        elif key == "cpu":
            # A reading falls when a process ends that nobody waits for, and takes its time with it.
            reading = int(rest) / TICKS_A_SECOND
            self.cpu_time += max(0, reading - self._reading)
            self._reading, self.metered_at = reading, time.monotonic()
        elif key == "check":
            status, _, said = rest.partition(" ")
            self.checks.append(self._check(int(status), said))
        elif times := re.findall(r"(\d{1,9})m([\d.]{1,12})s", f"{key} {rest}"):
            # The line for its children comes last, and stands.
            self.spent = sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)

    def _check(self, status: int, said: str) -> str | None:
        if status in TIMED_OUT:
            return f"it took longer than {self._health_timeout:g}s"
        return f"it exited with status {status}: {quoted(said)}".removesuffix(": ") if status else None
