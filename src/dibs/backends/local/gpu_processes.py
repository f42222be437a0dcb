"""Asks NVIDIA's driver which processes have each GPU open. The driver may block."""

from typing import NamedTuple

import psutil
import pynvml


class GpuProcess(NamedTuple):
    """It has no user or name if it is out of our sight, as the host's processes are from a container."""

    device: int
    pid: int
    memory: int | None
    only_draws: bool
    user: str | None
    name: str | None


class Census(NamedTuple):
    devices: list[int]
    processes: list[GpuProcess]
    errors: dict[int | None, str]  # By device, and under None for the driver as a whole.


def take_census() -> Census:
    """It is empty on a machine that has no driver installed."""
    census = Census([], [], {})
    try:
        pynvml.nvmlInit()
        try:
            census.devices.extend(range(pynvml.nvmlDeviceGetCount()))
            for device in census.devices:
                try:
                    census.processes.extend(_processes_on(device))
                except pynvml.NVMLError as error:
                    census.errors[device] = str(error)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        if error.value != pynvml.NVML_ERROR_LIBRARY_NOT_FOUND:
            census.errors[None] = str(error)
    return census


def _processes_on(device: int) -> list[GpuProcess]:
    handle = pynvml.nvmlDeviceGetHandleByIndex(device)
    computing = {each.pid: each.usedGpuMemory for each in pynvml.nvmlDeviceGetComputeRunningProcesses(handle)}
    drawing = {each.pid: each.usedGpuMemory for each in pynvml.nvmlDeviceGetGraphicsRunningProcesses(handle)}
    both = drawing | computing
    return [GpuProcess(device, pid, memory, pid not in computing, *_user_and_name(pid)) for pid, memory in both.items()]


def _user_and_name(pid: int) -> tuple[str | None, str | None]:
    try:
        process = psutil.Process(pid)
        return process.username(), process.name()
    except psutil.Error:
        return None, None
