"""Compares an image with those that the adapter rank stores: how alike they look, and whether it is a copy of one.

Two cats of one breed can have closer embeddings than a photo and its crop. Only a copy has the same arrangement of
regions, so that decides.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..features import EMBEDDING_DIM, REGION_DIM, Features
from .config import AdapterConfig
from .image_encoder import ImageEncoder

LAYOUT_DIM = 96
CANDIDATE_VIEW_COUNT = 32
CROPS = {0.85: 3, 0.7: 4, 0.55: 5}  # the number of offsets that are tried for each fraction of a side
# A copy's score is reduced by this slope where the cosine of the keys is below this value.
KEY_PENALTY_SLOPE, KEY_PENALTY_COSINE = 0.4, 0.85


class ImageDescriptors(NamedTuple):
    keys: Tensor  # (B, EMBEDDING_DIM + REGION_DIM): unit vectors of the whole image
    layouts: Tensor  # (B, N, LAYOUT_DIM): unit vectors of how each region differs from the image's mean


class ImageMatcher(nn.Module):
    """A view is a stored image or a crop of it. The first view of each image is the whole."""

    projection: Tensor
    view_keys: Tensor
    view_layouts: Tensor
    view_images: Tensor
    alignments: Tensor

    def __init__(self, config: AdapterConfig, region_count: int) -> None:
        super().__init__()
        self.image_count = config.images
        self.register_buffer("projection", torch.zeros(REGION_DIM, LAYOUT_DIM))
        self.register_buffer("view_keys", torch.zeros(config.views, EMBEDDING_DIM + REGION_DIM))
        self.register_buffer("view_layouts", torch.zeros(config.views, region_count, LAYOUT_DIM))
        self.register_buffer("view_images", torch.zeros(config.views, dtype=torch.long))
        self.register_buffer("alignments", _create_alignments(math.isqrt(region_count)), persistent=False)

    def describe_images(self, encoder: ImageEncoder, features: Features) -> ImageDescriptors:
        regions = (features.regions - encoder.region_mean) / encoder.region_std
        content, appearance = F.normalize(features.global_embedding, dim=-1) - encoder.global_mean, regions.mean(1)
        layouts = F.normalize((regions - appearance[:, None]) @ self.projection, dim=-1)
        appearance = appearance.sign() * appearance.abs().sqrt()  # limits the weight of the largest channels
        keys = torch.cat([F.normalize(content, dim=-1), F.normalize(appearance, dim=-1)], -1) / 2**0.5
        return ImageDescriptors(keys, layouts)

    def forward(self, images: ImageDescriptors) -> Tensor:
        """(B, 2 × stored images): the cosine with each, then the copy score for each, which is 1 for the same image."""
        cosines = images.keys @ self.view_keys.T
        nearest, views = cosines.topk(min(CANDIDATE_VIEW_COUNT, len(self.view_keys)))
        penalties = KEY_PENALTY_SLOPE * (KEY_PENALTY_COSINE - nearest).relu()
        scores = self._compare_layouts(images.layouts, self.view_layouts[views]) - penalties
        zeros = cosines.new_zeros(len(cosines), self.image_count)
        pairs = ((self.view_images.expand_as(cosines), cosines), (self.view_images[views], scores))
        return torch.cat([zeros.scatter_reduce(1, index, values, "amax") for index, values in pairs], 1)

    def _compare_layouts(self, layouts: Tensor, candidates: Tensor) -> Tensor:
        """(B, C): the mean cosine of corresponding regions, under the best alignment of each axis."""
        side = self.alignments.shape[-1]
        cosines = torch.einsum("bnd,bcmd->bcnm", layouts, candidates).unflatten(3, (side, side))
        by_row = torch.einsum("bcyxjk,hyj->bchxk", cosines.unflatten(2, (side, side)), self.alignments)
        mirrored = self.alignments[: 1 + CROPS[0.85]].flip(1)
        return torch.einsum("bchxk,gxk->bchg", by_row, torch.cat([self.alignments, mirrored])).amax((2, 3)) / side**2


def _create_alignments(side: int) -> Tensor:
    """(alignments, side, side): linear interpolations along one axis, for no crop and for a crop of either image."""
    crops = [(fraction, i / (count - 1) * (1 - fraction)) for fraction, count in CROPS.items() for i in range(count)]
    fractions, offsets = torch.tensor([(1, 0), *crops]).T[..., None]
    cells = torch.arange(side)
    positions = ((cells + 0.5) * fractions + offsets * side - 0.5).clamp(0, side - 1)
    weights = (1 - (positions[..., None] - cells).abs()).relu()
    weights = weights / weights.norm(dim=-1, keepdim=True).sqrt()  # interpolated vectors are shorter
    return torch.cat([weights, weights[1 : 1 + CROPS[0.85] + CROPS[0.7]].mT])
