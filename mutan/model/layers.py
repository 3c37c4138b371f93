"""Small layers that several parts of the network use."""

from torch import nn


def create_norm_gelu(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.GELU("tanh"))  # the exact GELU has a high fixed cost on a CPU


def initialize_to_zero(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
