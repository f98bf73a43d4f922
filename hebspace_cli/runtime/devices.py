"""Naming a device, and asking the NVIDIA driver what it has."""

import ctypes
import re
import sys
from functools import cache
from typing import NamedTuple

from hebspace_cli.errors import HebspaceError

NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE


class NoGpuError(HebspaceError):
    """The GPU cannot be used. `--device auto` goes on with the CPU; `cuda` stops."""


class Driver(NamedTuple):
    cuda: int  # the newest major version that it runs
    cards: tuple[str, ...]


def gpu_index(device: str) -> int | None:
    """The card that `auto`, `cpu`, `cuda` or `cuda:N` names, if it names one."""
    match = re.fullmatch(r"auto|cpu|(cuda)(?::([0-9]{1,3}))?", device)
    if not match:
        raise HebspaceError(f"no device is called {device!r}; use auto, cpu, cuda or cuda:N")
    return int(match[2] or 0) if match[1] else None


def card_name(index: int) -> str:
    cards = driver().cards
    if index >= len(cards):
        raise NoGpuError(
            f"there is no GPU {index}: CUDA sees {len(cards)}, numbered from 0; "
            "check nvidia-smi and CUDA_VISIBLE_DEVICES"
        )
    return cards[index]


@cache
def driver() -> Driver:
    """ONNX Runtime lists CUDA whether or not there is a card, so ask the driver itself."""
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise NoGpuError(
            "no NVIDIA driver was found; a GPU needs one (and, in Docker, --gpus all)"
        ) from None
    version, count, card = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    if status not in (0, NO_DEVICE):
        raise NoGpuError(
            f"the NVIDIA driver gave CUDA error {status}; check the GPU with nvidia-smi"
        )
    cuda.cuDriverGetVersion(ctypes.byref(version))
    names = []
    for index in range(count.value):
        name = ctypes.create_string_buffer(256)
        cuda.cuDeviceGet(ctypes.byref(card), index)
        cuda.cuDeviceGetName(name, len(name), card)
        names.append(name.value.decode())
    return Driver(version.value // 1000, tuple(names))
