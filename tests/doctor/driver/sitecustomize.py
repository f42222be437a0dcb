"""On a server's PYTHONPATH, this stands in for NVIDIA's driver, and answers from the JSON file in FAKE_DRIVER."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pynvml

FILE = Path(os.environ["FAKE_DRIVER"])


def answer(question):
    found = json.loads(FILE.read_text()).get(question, [])
    if isinstance(found, int):
        raise pynvml.NVMLError(found)
    return [SimpleNamespace(pid=pid, usedGpuMemory=memory) for pid, memory in found]


pynvml.nvmlInit = lambda: answer("driver")
pynvml.nvmlShutdown = lambda: None
pynvml.nvmlDeviceGetCount = lambda: 3
pynvml.nvmlDeviceGetHandleByIndex = lambda index: index
pynvml.nvmlDeviceGetUUID = "GPU-{}".format
pynvml.nvmlDeviceGetName = lambda _: "Tesla T4"
pynvml.nvmlDeviceGetComputeRunningProcesses = lambda index: answer(f"computing on {index}")
pynvml.nvmlDeviceGetGraphicsRunningProcesses = lambda index: answer(f"drawing on {index}")
