"""The server's time: seconds since 1970, set once per boot, so that no change of the system clock moves a limit."""

import time
from pathlib import Path

from dibs.store.store import Store


class Clock:
    def __init__(self, store: Store) -> None:
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        now = max(time.time(), store.last_moment())
        self._offset = store.clock_offset(boot_id, proposed=now - _since_boot())

    def now(self) -> float:
        return _since_boot() + self._offset


def _since_boot() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
