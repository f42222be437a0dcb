"""The server's time: seconds since 1970, set once per boot, so that no change of the system clock moves a limit."""

import time
from pathlib import Path

from dibs.store.store import Store


class Clock:
    def __init__(self, store: Store) -> None:
        last_moment = store.last_moment()
        offset = store.clock_offset(boot_id(), proposed=max(time.time(), last_moment) - since_boot())
        self._offset = max(offset, last_moment - since_boot())  # The last leader's clock may have been ahead.

    def now(self) -> float:
        return since_boot() + self._offset


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def since_boot() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)
