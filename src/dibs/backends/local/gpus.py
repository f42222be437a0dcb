"""The NVIDIA devices that the server may hand out, numbered in PCI order as nvidia-smi numbers them."""

from typing import NamedTuple

import pynvml

from dibs.core.nodes.spec import Gpu
from dibs.core.reasons import listing
from dibs.core.text.units import format_count


class Inventory(NamedTuple):
    gpus: tuple[Gpu, ...]
    story: str


def find_gpus(visible: str | None) -> Inventory:
    """`visible` is the server's own CUDA_VISIBLE_DEVICES."""
    try:
        by_uuid = _ask_driver()
    except pynvml.NVMLError as error:
        return Inventory((), f"none found, since NVIDIA's driver did not answer: {error}")
    story = f"NVIDIA's driver lists {format_count(len(by_uuid), 'GPU')}"
    if models := sorted({gpu.model for gpu in by_uuid.values() if gpu.model}):
        story += f" ({listing(models)})"
    if visible is None:
        return Inventory(tuple(by_uuid.values()), story)
    gpus = _narrow(by_uuid, visible)
    return Inventory(gpus, f"{story}; the server's CUDA_VISIBLE_DEVICES leaves {len(gpus)}")


def _ask_driver() -> dict[str, Gpu]:
    pynvml.nvmlInit()
    try:
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        return {
            pynvml.nvmlDeviceGetUUID(handle): Gpu(index, pynvml.nvmlDeviceGetName(handle))
            for index, handle in enumerate(handles)
        }
    finally:
        pynvml.nvmlShutdown()


def _narrow(by_uuid: dict[str, Gpu], visible: str) -> tuple[Gpu, ...]:
    """As CUDA reads the list: indexes or the starts of UUIDs, up to the first entry that names no one device."""
    chosen = set()
    for entry in map(str.strip, visible.split(",")):
        named = [gpu for uuid, gpu in by_uuid.items() if entry == str(gpu.device) or (entry and uuid.startswith(entry))]
        if len(named) != 1:
            break
        chosen.add(named[0])
    return tuple(sorted(chosen))
