"""Linear layers that store their weights in fp16 and compute in fp32, on x86 CPUs with AVX2.

A question is bound by memory bandwidth, and this halves the bytes read. It is lossless: checkpoints store fp16.
"""

import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    """Replaces a frozen `nn.Linear` and keeps its parameter names."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.packed = torch.ops.quantized.linear_prepack_fp16(self.weight, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:  # the packed kernel has no backward pass
            return nn.functional.linear(x, self.weight, self.bias)
        return torch.ops.quantized.linear_dynamic_fp16(x, self.packed)


def supports_packed_linear() -> bool:
    """torch for ARM also names its engine "x86". Its kernel uses FMLAL even on a CPU without it, and raises SIGILL."""
    return (
        torch.cpu.get_capabilities().get("avx2", False)
        and torch.backends.quantized.engine in ("x86", "fbgemm")
        and hasattr(torch.ops.quantized, "linear_prepack_fp16")
    )


def pack_linear_layers(model: nn.Module) -> None:
    """Replaces every `nn.Linear` of `model` in place, where FBGEMM's kernels can run."""
    if supports_packed_linear():
        for name, layer in list(model.named_modules()):
            if isinstance(layer, nn.Linear):
                model.set_submodule(name, PackedLinear(layer))
