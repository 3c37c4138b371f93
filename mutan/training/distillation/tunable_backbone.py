"""The ResNet in trainable form: its later stages learn a difference from the Hub's weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...backbone import BackboneSpec, load_resnet
from ...backbone_delta import BackboneDelta, dequantize_delta, list_tunable_convolutions, quantize_delta
from ...features import Features


class TunableConv2d(nn.Module):
    """A frozen convolution plus a learned difference, in units of each output channel's RMS.

    The batch norms are folded, so channels differ widely in scale. In these units one learning rate fits them all.
    `weight_delta` is a matrix (out, height × width × in), which is what Muon optimizes and what channels-last needs.
    """

    scale: Tensor

    def __init__(self, conv: nn.Conv2d, initial_delta: tuple[Tensor, Tensor] | None) -> None:
        super().__init__()
        self.conv = conv
        self.register_buffer("scale", conv.weight.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=1e-8))
        weight_delta, bias_delta = initial_delta or (torch.zeros_like(conv.weight), torch.zeros(conv.out_channels))
        self.weight_delta = nn.Parameter((weight_delta / self.scale).permute(0, 2, 3, 1).flatten(1))
        self.bias_delta = nn.Parameter(bias_delta.clone())

    def compute_weight_delta(self) -> Tensor:
        return self.weight_delta.unflatten(1, (*self.conv.kernel_size, -1)).permute(0, 3, 1, 2) * self.scale

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        assert conv.bias is not None  # folding the batch norm adds one
        weight = self.compute_weight_delta() + conv.weight
        return F.conv2d(x, weight, self.bias_delta + conv.bias, conv.stride, conv.padding)


class TunableBackbone(nn.Module):
    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        self.trunk, self.pool = load_resnet(spec.config)
        self.trunk.to(memory_format=torch.channels_last)
        for name, conv in list_tunable_convolutions(self.trunk).items():
            initial_delta = dequantize_delta(spec.delta, name) if spec.delta else None
            self.trunk.set_submodule(name, TunableConv2d(conv, initial_delta))

    def forward(self, pixels: Tensor) -> Features:
        maps = self.trunk(pixels.contiguous(memory_format=torch.channels_last))
        activations = maps.flatten(2).mT
        # The value of the exact square root with the gradient of a smoothed one, which is finite at 0.
        smoothed = (activations.float() + 0.01).sqrt()
        roots = smoothed + (activations.float().sqrt() - smoothed).detach()
        return Features(roots.to(activations.dtype), self.pool(maps).float())

    @torch.no_grad()
    def export_delta(self) -> BackboneDelta:
        delta: dict[str, Tensor] = {}
        for name, module in self.trunk.named_modules():
            if isinstance(module, TunableConv2d):
                delta |= quantize_delta(name, module.compute_weight_delta(), module.bias_delta.detach())
        return delta
