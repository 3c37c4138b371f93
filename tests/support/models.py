"""Small random models."""

import torch

from mutan.features import EMBEDDING_DIM, REGION_DIM, Features
from mutan.model import ModelConfig, MutanVQA

WORD_IDS = torch.tensor([[[2, 3, 4], [5, 6, 0]]])


def create_small_model(**options):
    torch.manual_seed(0)
    sizes = {"regions": 9, "aligned": 4, "lexical": 3, "width": 8, "rank": 3, "core": 6, "film": 3, "glance": 5}
    model = MutanVQA(ModelConfig(**sizes | {"context": 1} | options), word_count=7, answer_count=5).eval()
    for name, tensor in model.state_dict().items():
        if name.endswith(("vectors", "basis", "position_direction.weight")):
            tensor.normal_()
    return model


def create_random_features():
    generator = torch.Generator().manual_seed(0)
    return Features(
        torch.rand(1, 9, REGION_DIM, generator=generator), torch.randn(1, EMBEDDING_DIM, generator=generator)
    )


def compute_scores(model, features, word_ids=WORD_IDS):
    return model.compute_scores(model(model.encode_image(features), word_ids))
