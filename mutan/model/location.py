"""The location rank, which answers "Which side is the cup on?" from where the attention finds each named object.

It has no weights of its own, and is exactly 0 for other questions. benchmarks/spatial.py measures it.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ..text.tokenizer import PAD_INDEX

OFFSET_SLOPE = 3.0  # an offset of 1 is half the photo's width or height


class LocationQueries(NamedTuple):
    """The question side of the rank. A question that asks for no location has zero `directions` and `margins`."""

    noun_ids: Tensor  # (B, Q, 2, L): the words of the subject and of the object that it is compared with
    directions: Tensor  # (B, Q, 2, 2): the weights of those two objects' (y, x) in the offset
    margins: Tensor  # (B, Q): subtracted from the offset
    answer_ids: Tensor  # (B, Q, 2): the answers for a positive and for a negative offset
    max_contrasts: Tensor  # (B, Q, 2): by how much the rank can favor each of those answers over the other

    def pad_to(self, question_count: int, length: int) -> "LocationQueries":
        """Extends Q by repeating the last question, and L with PAD_INDEX."""
        indices = torch.arange(question_count).clamp(max=self.noun_ids.shape[1] - 1)
        noun_ids, *fields = (field[:, indices] for field in self)
        return LocationQueries(F.pad(noun_ids, (0, length - noun_ids.shape[-1]), value=PAD_INDEX), *fields)


def compute_location_z(queries: LocationQueries, region_weights: Tensor, answer_vectors: Tensor) -> Tensor:
    """(B, Q, aligned). `region_weights` (B, Q, 2, N) are the attention maps of `queries.noun_ids`."""
    axis = torch.linspace(-1, 1, math.isqrt(region_weights.shape[-1]), device=region_weights.device)
    centroids = region_weights @ torch.cartesian_prod(axis, axis)
    offsets = (queries.directions * centroids).sum((-2, -1)) - queries.margins
    max_positive, max_negative = queries.max_contrasts.unbind(-1)
    contrasts = (OFFSET_SLOPE * offsets).tanh() * max_positive.where(offsets > 0, max_negative)
    positive, negative = answer_vectors[queries.answer_ids].unbind(-2)
    difference = positive - negative
    return contrasts.unsqueeze(-1) * difference / difference.square().sum(-1, keepdim=True).clamp(min=1e-6)
