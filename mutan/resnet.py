"""CLIP's ResNet-50 with its batch norms folded into the convolutions, built from the tensors of timm's checkpoint.

It computes what timm's `resnet50_clip` does and keeps its module names. Importing timm takes as long as torch does.
"""

import math
from collections import OrderedDict
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_weights

STAGE_DEPTHS = (3, 4, 6, 3)
STRIDE = 32  # pixels between the centers of adjacent regions
BATCH_NORM_EPSILON = 1e-5
HEAD_DIM = 64


class Bottleneck(nn.Module):
    """A residual block. Where it halves the resolution, it pools instead of striding."""

    def __init__(self, tensors: Mapping[str, Tensor], name: str, is_first: bool, downsamples: bool) -> None:
        super().__init__()
        self.conv1_1x1 = _create_conv(tensors, f"{name}.conv1_1x1", nn.ReLU(inplace=True))
        self.conv2_kxk = _create_conv(tensors, f"{name}.conv2_kxk", nn.ReLU(inplace=True), _create_pool(downsamples))
        self.conv3_1x1 = _create_conv(tensors, f"{name}.conv3_1x1")
        self.shortcut: nn.Module = nn.Identity()
        if is_first:
            conv = _create_conv(tensors, f"{name}.shortcut.conv")
            self.shortcut = nn.Sequential(OrderedDict(pool=_create_pool(downsamples), conv=conv))
        self.activation = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.conv3_1x1(self.conv2_kxk(self.conv1_1x1(x))) + self.shortcut(x))


class AttentionPool(nn.Module):
    """CLIP's attention pool. It has one query, so keys and values need not be projected region by region."""

    def __init__(self, tensors: Mapping[str, Tensor], input_shapes: Iterable[tuple[int, int]]) -> None:
        super().__init__()
        self.query, self.key, self.value, self.projection = (
            _create_linear(tensors, f"head.{name}") for name in ("q", "k", "v", "proj")
        )
        mean_position, positions = tensors["head.pos_embed"].tensor_split([1])
        grid = positions.T.unflatten(1, (math.isqrt(len(positions)), -1))[None]
        for rows, columns in ((height // STRIDE, width // STRIDE) for height, width in input_shapes):
            resized = F.interpolate(grid, (rows, columns), mode="bicubic", antialias=True)
            self.register_buffer(f"positions_{rows}x{columns}", torch.cat([mean_position, resized[0].flatten(1).T]))

    def forward(self, maps: Tensor) -> Tensor:
        """`maps` (B, C, rows, columns) are the trunk's output for one of `input_shapes`."""
        regions, positions = maps.flatten(2).mT, self.get_buffer(f"positions_{maps.shape[2]}x{maps.shape[3]}")
        x = torch.cat([regions.mean(1, keepdim=True), regions], 1) + positions  # (B, 1 + N, C)
        key_weight, value_weight = (layer.weight.unflatten(0, (-1, HEAD_DIM)) for layer in (self.key, self.value))
        query = self.query(x[:, 0]).unflatten(-1, (-1, HEAD_DIM)) * HEAD_DIM**-0.5  # (B, heads, D)
        query = torch.einsum("bhd,hdc->bhc", query, key_weight)  # the key's bias cancels in the softmax
        pooled = (x @ query.mT).mT.softmax(-1) @ x  # (B, heads, C)
        return self.projection(torch.einsum("bhc,hdc->bhd", pooled, value_weight).flatten(1) + self.value.bias)


def create_trunk(tensors: Mapping[str, Tensor]) -> nn.Sequential:
    """The stem, then the four stages, frozen."""
    stem = [_create_conv(tensors, "stem.conv1", nn.ReLU(inplace=True), stride=2)]
    stem += [_create_conv(tensors, f"stem.conv{number}", nn.ReLU(inplace=True)) for number in (2, 3)]
    trunk = nn.Sequential(nn.Sequential(*stem, nn.AvgPool2d(2)))
    for stage, depth in enumerate(STAGE_DEPTHS):
        blocks = (Bottleneck(tensors, f"stages.{stage}.{i}", i == 0, i == 0 and stage > 0) for i in range(depth))
        trunk.append(nn.Sequential(*blocks))
    return trunk.eval()


def _create_conv(tensors: Mapping[str, Tensor], name: str, *next_layers: nn.Module, stride: int = 1) -> nn.Sequential:
    weight = tensors[f"{name}.conv.weight"]
    mean, variance, gain, bias = (tensors[f"{name}.bn.{key}"] for key in "running_mean running_var weight bias".split())
    output_count, input_count, kernel_size, _ = weight.shape
    conv = nn.Conv2d(input_count, output_count, kernel_size, stride, kernel_size // 2, device="meta")
    conv.weight, conv.bias = fuse_conv_bn_weights(weight, None, mean, variance, BATCH_NORM_EPSILON, gain, bias)
    return nn.Sequential(OrderedDict(conv=conv.requires_grad_(False))).extend(next_layers)


def _create_pool(downsamples: bool) -> nn.Module:
    return nn.AvgPool2d(2) if downsamples else nn.Identity()


def _create_linear(tensors: Mapping[str, Tensor], name: str) -> nn.Linear:
    weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    layer.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return layer.requires_grad_(False)
