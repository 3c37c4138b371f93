"""From ResNet features to everything that does not depend on the question."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..features import EMBEDDING_DIM, REGION_DIM, Features
from .config import ModelConfig
from .layers import create_norm_gelu, initialize_to_zero

COUNT_CHANNELS = 16


class ImageEncoding(NamedTuple):
    regions: Tensor  # (B, N, width)
    aligned_regions: Tensor  # (B, N, aligned)
    aligned_image: Tensor  # (B, aligned)
    global_features: Tensor  # (B, width / 2)
    count_densities: Tensor  # (B, N, COUNT_CHANNELS): summed over the attended regions to count objects
    film_features: Tensor  # (B, N, film)
    attention_keys: Tensor  # (B, N, attention_rank, t_o): v~ N_r of the attention fusion
    adapter_matches: Tensor  # (B, 2 × the adapter rank's images): see ImageMatcher; (B, 0) without an adapter


class ImageEncoder(nn.Module):
    """Its buffers are statistics of the training images and projections into the aligned space."""

    region_mean: Tensor
    region_std: Tensor
    region_basis: Tensor
    region_center: Tensor
    global_mean: Tensor
    global_basis: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.channel_dropout, width = config.channel_dropout, config.width
        self.register_buffer("region_mean", torch.zeros(REGION_DIM))
        self.register_buffer("region_std", torch.ones(REGION_DIM))
        self.register_buffer("region_basis", torch.zeros(REGION_DIM, config.aligned))
        self.register_buffer("region_center", torch.zeros(config.aligned))
        self.register_buffer("global_mean", torch.zeros(EMBEDDING_DIM))
        self.register_buffer("global_basis", torch.zeros(EMBEDDING_DIM, config.aligned))
        self.region_projection = nn.Linear(REGION_DIM, width)
        self.position_embedding = nn.Parameter(0.1 * torch.randn(config.regions, width))
        self.activation = create_norm_gelu(width)
        self.context = nn.Sequential(*(_create_context_layer(width) for _ in range(config.context)))
        self.global_projection = nn.Sequential(
            nn.Dropout(config.channel_dropout), nn.Linear(EMBEDDING_DIM, width // 2), create_norm_gelu(width // 2)
        )
        self.count_head = nn.Sequential(nn.Linear(width, COUNT_CHANNELS), nn.Softplus())
        self.film_projection = nn.Linear(width, config.film) if config.film else None

    def forward(self, features: Features, is_blank: Tensor) -> tuple[Tensor, ...]:
        """The fields of ImageEncoding up to `film_features`. Where `is_blank` (B,), the image is the mean image."""
        roots, mask = features.regions, (~is_blank).float()[:, None]
        scale = F.dropout(mask / self.region_std, self.channel_dropout, self.training)[:, None]  # (B, 1, REGION_DIM)
        standardized = (roots - self.region_mean.to(roots.dtype)).mul_(scale.to(roots.dtype))
        regions = self.context(self.activation(self.region_projection(standardized) + self.position_embedding))
        embedding = (F.normalize(features.global_embedding, dim=-1) - self.global_mean) * mask
        return (
            regions,
            F.normalize((roots * roots) @ self.region_basis - self.region_center, dim=-1) * mask[:, None],
            F.normalize(embedding @ self.global_basis, dim=-1),
            self.global_projection(embedding * EMBEDDING_DIM**0.5),
            self.count_head(regions),
            self.film_projection(regions) if self.film_projection else regions[..., :0],
        )


def _create_context_layer(width: int) -> nn.Module:
    """Self-attention over the regions. It starts as the identity, so it can be added to a trained model."""
    layer = nn.TransformerEncoderLayer(width, 8, 2 * width, 0, batch_first=True, norm_first=True)
    initialize_to_zero(layer.self_attn.out_proj)
    initialize_to_zero(layer.linear2)
    return layer
