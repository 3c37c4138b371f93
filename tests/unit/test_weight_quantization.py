import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mutan.runtime import int8
from mutan.runtime.weight_quantization import compute_full_range_error, quantize_conv


@pytest.mark.parametrize(("kernel_size", "sign"), [(1, 1), (1, -1), (3, 1), (3, -1)])
def test_largest_activations_and_weights_of_one_sign_do_not_saturate(kernel_size, sign):
    torch.manual_seed(0)
    convs = [nn.Conv2d(3, 32, 1), nn.Conv2d(32, 32, 1), nn.Conv2d(32, 32, kernel_size, bias=False)]
    trunk = nn.Sequential(convs[0], nn.ReLU(), convs[1], nn.ReLU(), convs[2]).requires_grad_(False)
    convs[1].weight.zero_()
    convs[1].bias.fill_(1)  # every activation becomes 255
    convs[2].weight.uniform_(0.5, 1).mul_(sign)
    pixels = torch.randn(1, 3, 8, 8)
    actual = int8.create_session(int8.export_trunk(trunk, int8.calibrate_trunk(trunk, pixels)))(pixels)
    assert_close(actual, trunk(pixels), rtol=0.01, atol=0)


@pytest.mark.parametrize("shape", [(64, 16, 1), (32, 32, 3), (16, 64, 1)])
def test_adjacent_weights_fit_16_bits_and_the_bias_cancels_the_mean_error(shape):
    torch.manual_seed(0)
    output_count, input_count, kernel_size = shape
    conv = nn.Conv2d(input_count, output_count, kernel_size).requires_grad_(False)
    mean = 1 + 0.3 * torch.rand(input_count)
    weight, scale, bias = quantize_conv(conv, compute_full_range_error(conv) @ mean, torch.ones(input_count))
    assert 255 * (weight[:, 0::2].int() + weight[:, 1::2].int()).abs().max() < 2**15
    error = (conv.weight - weight * scale.view(-1, 1, 1, 1)).sum((2, 3)) @ mean
    assert (error + conv.bias - bias).norm() < 0.2 * error.norm()
