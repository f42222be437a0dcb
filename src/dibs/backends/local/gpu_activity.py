"""Asks NVIDIA's driver who has been using the GPUs. Work that it cannot pin on anyone counts for all on the device."""

from typing import NamedTuple

import psutil
import pynvml

from dibs.core.text.units import WHOLE


class Holder(NamedTuple):
    gpus: tuple[int, ...]  # Thousandths, by device.
    pids: frozenset[int]  # Needed only where a device is shared.


class _Use(NamedTuple):
    pids: frozenset[int] = frozenset()
    by_someone_unknown: bool = False
    is_known: bool = True

    def may_be_by(self, holder: Holder, part: int) -> bool:
        return self.by_someone_unknown or bool(self.pids if part == WHOLE else self.pids & holder.pids)


class GpuActivity:
    def __init__(self) -> None:
        self._initialised = False
        self._last_sample: dict[int, int] = {}  # The driver's timestamp, by device.

    def look(self, holders: list[Holder]) -> list[bool]:
        """Whether each has been active since the last look. The driver may block."""
        return [bool(active) for active in self.measure(holders)]

    def measure(self, holders: list[Holder]) -> list[bool | None]:
        """The same, with None where the driver does not say."""
        devices = {device for holder in holders for device, part in enumerate(holder.gpus) if part}
        uses = {device: self._use_of(device) for device in devices}

        def verdict(holder: Holder) -> bool | None:
            own = [(uses[device], part) for device, part in enumerate(holder.gpus) if part]
            if any(use.may_be_by(holder, part) for use, part in own):
                return True
            return False if all(use.is_known for use, _ in own) else None

        return list(map(verdict, holders))

    def _use_of(self, device: int) -> _Use:
        try:
            if not self._initialised:
                pynvml.nvmlInit()
                self._initialised = True
            handle = pynvml.nvmlDeviceGetHandleByIndex(device)
            try:
                return self._use_by_process(device, handle)
            except pynvml.NVMLError as error:
                if error.value == pynvml.NVML_ERROR_NOT_FOUND:  # There are no new samples.
                    return _Use()
                return _Use(by_someone_unknown=pynvml.nvmlDeviceGetUtilizationRates(handle).gpu > 0)
        except pynvml.NVMLError:
            return _Use(is_known=False)

    def _use_by_process(self, device: int, handle: object) -> _Use:
        since = self._last_sample.get(device, 0)
        samples = pynvml.nvmlDeviceGetProcessUtilization(handle, since)
        self._last_sample[device] = max([since, *(sample.timeStamp for sample in samples)])
        pids = frozenset(each.pid for each in samples if each.smUtil or each.memUtil or each.encUtil or each.decUtil)
        # A process may have ended since, and in a container the driver gives the host's numbers.
        return _Use(pids, not all(map(psutil.pid_exists, pids)))
