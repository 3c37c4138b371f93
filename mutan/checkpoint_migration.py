"""Converts a checkpoint of format 1 or 2 to the current format, in memory."""

import re
from typing import Any

from torch import Tensor

# Each pattern is matched at the start of a tensor name. All that match are applied, in order.
TENSOR_RENAMES = {
    r"question\.gru\.(\w+)_reverse": r"question.backward_gru.\1",
    r"question\.gru\b": "question.forward_gru",
    r"question\.vectors": "question.word_vectors",
    r"question\.embed\b": "question.embedding",
    r"question\.poolings": "question.pooling",
    r"question\.refine": "question.query_offset",
    r"question\b": "question_encoder",
    r"photo\.mean": "photo.region_mean",
    r"photo\.deviation": "photo.region_std",
    r"photo\.region_centre": "photo.region_center",
    r"photo\.whole_": "photo.global_",
    r"photo\.project\b": "photo.region_projection",
    r"photo\.positions": "photo.position_embedding",
    r"photo\.gist": "photo.global_projection",
    r"photo\.tally": "photo.count_head",
    r"photo\.detail": "photo.film_projection",
    r"photo\b": "image_encoder",
    r"attention\.gamma": "attention.match_gate",
    r"attention\.glance": "attention.pre_attention",
    r"gates\b": "match_gates",
}
ABSENT_LAYERS = {"context": 0, "film": 0, "glance": 0, "position": False}


def migrate_checkpoint(config: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The contents of config.json and model.safetensors as format 3 stores them."""
    if config["format_version"] >= 3:
        return config, tensors
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in TENSOR_RENAMES.items():
            name = re.sub(f"^{pattern}", replacement, name)
        renamed[name] = tensor
    return config | {"model": ABSENT_LAYERS | config["model"]}, renamed
