"""CUDA graphs. One photo or question is a few hundred short kernels, which take longer to launch than to run."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .garbage_collection import pause_garbage_collection

TensorFunction = Callable[..., Sequence[Tensor]]

# Guards process-wide state: the one capture that torch allows at a time, the graphs' buffers, and the TF32 flags.
_LOCK = threading.RLock()


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    flat_output: Tensor
    output_shapes: list[torch.Size]


class GraphedFunction:
    """Replays `function` from one CUDA graph for each set of input shapes, captured on first use. Thread-safe.

    `function` maps tensors on `device` to fp32 tensors without a host sync. Inputs may be on any device. Outputs are
    returned on `output_device` in one copy, and later calls do not overwrite them.
    """

    def __init__(self, function: TensorFunction, device: torch.device, output_device: torch.device) -> None:
        self._function, self._device, self._output_device = function, device, output_device
        self._captures: dict[tuple[torch.Size, ...], _Capture] = {}
        self._capture_stream, self._memory_pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        shapes = tuple(x.shape for x in inputs)
        with _LOCK, torch.cuda.device(self._device):
            if shapes not in self._captures:
                self._captures[shapes] = self._capture_graph(inputs)
            graph, static_inputs, static_output, output_shapes = self._captures[shapes]
            for static_input, x in zip(static_inputs, inputs, strict=True):
                static_input.copy_(x, non_blocking=True)
            graph.replay()
            flat_output = static_output.to(self._output_device, copy=True)
            if flat_output.is_cuda:  # a copy to the CPU has already waited
                torch.cuda.current_stream().synchronize()
        parts = flat_output.split_with_sizes([shape.numel() for shape in output_shapes])
        return [part.view(shape) for part, shape in zip(parts, output_shapes, strict=True)]

    def _capture_graph(self, inputs: Sequence[Tensor]) -> _Capture:
        graph, stream = torch.cuda.CUDAGraph(), self._capture_stream
        static_inputs = [x.to(self._device, copy=True) for x in inputs]
        stream.wait_stream(torch.cuda.current_stream())
        # Collecting another model's graphs would invalidate the capture.
        with pause_garbage_collection(), torch.cuda.stream(stream):
            self._function(*static_inputs)  # cuDNN and cuBLAS initialize on first use, which cannot be captured
            # "thread_local" lets other threads allocate and copy during the capture.
            with torch.cuda.graph(graph, self._memory_pool, stream, capture_error_mode="thread_local"):
                outputs = self._function(*static_inputs)
                flat_output = torch.cat([output.flatten() for output in outputs])
        return _Capture(graph, static_inputs, flat_output, [output.shape for output in outputs])


def pad_to_bucket(word_ids: list[list[int]], pad_index: int) -> list[list[int]]:
    """Pads both axes to a power of two, which bounds the number of graphs. Added rows repeat the first question."""
    row_count, length = (1 << (size - 1).bit_length() for size in (len(word_ids), len(word_ids[0])))
    rows = [row + [pad_index] * (length - len(row)) for row in word_ids]
    return rows + rows[:1] * (row_count - len(rows))


@contextlib.contextmanager
def force_ieee_fp32(device: torch.device) -> Iterator[None]:
    """On CUDA, disables autocast and TF32, which cuDNN uses by default. A graph keeps the kernels of its capture."""
    if device.type != "cuda":
        yield
        return
    cudnn: Any = torch.backends.cudnn
    backends = [torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn]
    with _LOCK, contextlib.ExitStack() as stack, torch.autocast("cuda", enabled=False):
        for backend in backends:
            stack.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "ieee"
        yield
