"""Device, dtype and thread count selection. Importing this module limits torch's threads to the CPU quota."""

import contextlib
import os
from collections.abc import Iterator

import loky
import torch

from .errors import InputError


def resolve_device(requested: str | torch.device | None = None) -> torch.device:
    """The requested device, else CUDA, else Apple's MPS, else the CPU."""
    available = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if requested is not None and str(requested).partition(":")[0] not in available:
        raise InputError(f"device={requested!s} is not available. Use {' or '.join(available)}.")
    return torch.device(requested or available[0])


def get_fastest_float_dtype(device: torch.device) -> torch.dtype:
    """The narrowest float that the hardware computes natively. Emulated bf16 is slower than fp32."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if supports_bf16(device) else torch.float32


def supports_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and _has_cpu_extension("avx512_bf16", "amx_bf16")


def _has_cpu_extension(*extensions: str) -> bool:
    """Whether the CPU has any of `extensions`. ONEDNN_MAX_CPU_ISA=AVX2 disables all of them."""
    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() == "AVX2"
    return not capped and any(map(torch.cpu.get_capabilities().get, extensions))


@contextlib.contextmanager
def use_single_thread(enabled: bool = True) -> Iterator[None]:
    """Runs the calling thread's torch operations on it alone. Other running threads keep their own counts.

    Each parallel operation waits for its slowest thread, which costs more than a small one saves, and ten times the
    whole operation if another process holds a core.
    """
    with contextlib.ExitStack() as stack:
        if enabled and (thread_count := torch.get_num_threads()) > 1:
            stack.callback(torch.set_num_threads, thread_count)
            torch.set_num_threads(1)
        yield


def limit_thread_count() -> None:
    """torch counts the host's cores even under a container's CPU quota. An explicit OMP_NUM_THREADS is kept."""
    if not os.environ.get("OMP_NUM_THREADS") and (cpu_count := loky.cpu_count()) < torch.get_num_threads():
        torch.set_num_threads(cpu_count)


limit_thread_count()
