"""What the machine can do, and how a process gets the most from it."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, as torch's own allocator does on a GPU.

    Otherwise it returns each step's tensors to the system, and the next step has page faults.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Return free pages to the system, and from now on keep large blocks out of glibc's heap.

    There, freed activations would stay in memory, and vocabulary-sized gradients would fragment it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 1 << 16)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 18)
        libc.malloc_trim(0)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treat numbers below 1e-38 as 0. A peaked softmax has many, and a CPU is slow on them."""
    before = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)


def has_bf16(device: torch.device) -> bool:
    """Whether the device has bf16 instructions. Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())
