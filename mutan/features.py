"""The ResNet's output, which is the trained model's input."""

from typing import NamedTuple

import torch
from torch import Tensor

REGION_DIM, EMBEDDING_DIM = 2048, 1024


class Features(NamedTuple):
    regions: Tensor  # (images, regions, REGION_DIM): square roots of the activations, which shortens their long tail
    global_embedding: Tensor  # (images, EMBEDDING_DIM): CLIP's image embedding

    def to(self, device: str | torch.device) -> "Features":
        return Features(self.regions.to(device), self.global_embedding.to(device))
