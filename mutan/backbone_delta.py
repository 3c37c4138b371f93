"""A fine-tuned ResNet, stored as the quantized difference of its convolutions from the Hub's."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from .errors import WeightsError

# For each fine-tuned convolution: NAME.codes (int8), NAME.scale (one for each output channel) and NAME.bias.
BackboneDelta = Mapping[str, Tensor]
PARTS = ("codes", "scale", "bias")


def quantize_delta(name: str, weight_delta: Tensor, bias_delta: Tensor) -> dict[str, Tensor]:
    """The entries of a BackboneDelta for the convolution `name`."""
    scale = weight_delta.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / 127
    tensors = (weight_delta / scale).round().to(torch.int8), scale, bias_delta
    return {f"{name}.{part}": tensor.cpu().contiguous() for part, tensor in zip(PARTS, tensors, strict=True)}


def dequantize_delta(delta: BackboneDelta, name: str) -> tuple[Tensor, Tensor]:
    """The weight difference and the bias difference of the convolution `name`."""
    return delta[f"{name}.codes"] * delta[f"{name}.scale"], delta[f"{name}.bias"]


def apply_delta(trunk: nn.Module, delta: BackboneDelta) -> None:
    """Adds `delta` to the frozen `trunk` in place. Its stem and first stage are never fine-tuned."""
    convolutions = list_tunable_convolutions(trunk)
    expected_shapes: dict[str, tuple[int, ...]] = {}
    for name, conv in convolutions.items():
        shapes = conv.weight.shape, (conv.out_channels, 1, 1, 1), (conv.out_channels,)
        expected_shapes |= {f"{name}.{part}": tuple(shape) for part, shape in zip(PARTS, shapes, strict=True)}
    for key in sorted({*expected_shapes, *delta}):
        if (shape := tuple(delta[key].shape) if key in delta else None) != expected_shapes.get(key):
            raise WeightsError(f"Backbone tensor {key} has shape {shape}, expected {expected_shapes.get(key)}.")
    for name, conv in convolutions.items():
        for parameter, difference in zip(conv.parameters(), dequantize_delta(delta, name), strict=True):
            parameter.add_(difference)


def list_tunable_convolutions(trunk: nn.Module) -> dict[str, nn.Conv2d]:
    """The convolutions of stages 2 to 4, by module name."""
    modules = trunk.named_modules()
    return {name: conv for name, conv in modules if isinstance(conv, nn.Conv2d) and int(name.partition(".")[0]) >= 2}
