"""int8 convolution weights that cannot saturate, and the bias that cancels their mean rounding error.

Without VNNI, x86 adds the products of two adjacent input channels in 16 bits. An activation is at most 255, so that
sum fits if the two weights sum to at most 128 in magnitude. This costs about 0.2 bits, where 7-bit weights cost one.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

SOLVER_STEP_COUNT = 20


class QuantizedConv(NamedTuple):
    weight: Tensor  # int8
    scale: Tensor  # for each output channel
    bias: Tensor  # float


def quantize_conv(conv: nn.Conv2d, full_range_shift: Tensor, initial_mean: Tensor) -> QuantizedConv:
    """`full_range_shift` is `compute_full_range_error(conv)` times the mean of the input, as a checkpoint stores it.

    With fewer outputs than inputs it leaves part of that mean undetermined, which then comes from `initial_mean`.
    """
    weight = conv.weight.detach()
    limit, shift = _compute_max_magnitude(weight), full_range_shift
    if conv.groups == 1:  # depthwise kernels add in 32 bits
        limit = limit.maximum(_compute_max_magnitude(weight[:, 0::2] + weight[:, 1::2]))
    rounded, scale, error = _round_weight(weight, limit)
    if conv.groups == 1:
        shift = error @ _estimate_input_mean(compute_full_range_error(conv), full_range_shift, initial_mean)
    return QuantizedConv(rounded.to(torch.int8), scale, shift if conv.bias is None else shift + conv.bias)


def compute_full_range_error(conv: nn.Conv2d) -> Tensor:
    """(output channels, input channels): the rounding error of each kernel if the largest weight maps to 127."""
    weight = conv.weight.detach()
    return _round_weight(weight, _compute_max_magnitude(weight))[2]


def _compute_max_magnitude(weight: Tensor) -> Tensor:
    return weight.abs().amax((1, 2, 3))


def _round_weight(weight: Tensor, limit: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The integers, with `limit` mapped to 127 in each output channel, their scale, and each kernel's summed error."""
    scale = limit.clamp(min=1e-3) / 127  # a smaller scale overflows the int32 bias
    exact = (weight / scale.view(-1, 1, 1, 1)).flatten(2)
    rounded = exact.round()
    if exact.shape[2] > 1 and exact.shape[1] <= 128:
        # Early layers have smooth inputs, so preserve each kernel's sum: flip the roundings that are nearest to a tie.
        residual = (exact - rounded).sum(2, keepdim=True).round()
        order = ((rounded - exact) * residual.sign()).argsort(2).argsort(2)
        rounded = (rounded + residual.sign() * (order < residual.abs())).clamp(-127, 127)
    return rounded.contiguous().view(weight.shape), scale, exact.sub_(rounded).sum(2).mul_(scale[:, None])


def _estimate_input_mean(error: Tensor, shift: Tensor, mean: Tensor) -> Tensor:
    """Solves `error @ mean = shift` by conjugate gradients on the normal equations, starting from `mean`."""
    norm = error.norm(dim=1).clamp(min=1e-12)
    error, shift = error / norm[:, None], shift / norm
    residual = shift - error @ mean
    direction, previous_norm = torch.zeros_like(mean), torch.ones(())
    for _ in range(SOLVER_STEP_COUNT):
        gradient = residual @ error
        gradient_norm = (gradient @ gradient).clamp(min=1e-20)
        direction = gradient + gradient_norm / previous_norm * direction
        projected = error @ direction
        step = gradient_norm / (projected @ projected).clamp(min=1e-20)
        mean, residual, previous_norm = mean + step * direction, residual - step * projected, gradient_norm
    return mean
