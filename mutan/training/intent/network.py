"""The trainable form of mutan.text.intent.IntentClassifier."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from ...text.intent import LAYER_COUNT, Intent

EMBEDDING_DIM, WIDTH = 32, 96
SEPARATOR_INDEX = -1
VECTOR_NOISE = 0.6  # relative to a standardized vector; makes a word's neighbors in meaning behave like it


class IntentNetwork(nn.Module):
    """The pretrained `word_vectors` stay frozen, so that words absent from the training data keep their meaning."""

    def __init__(self, word_vectors: Tensor) -> None:
        super().__init__()
        self.word_vectors = (word_vectors - word_vectors.mean(0)) / word_vectors.std(0).clamp(min=1e-3)
        self.projection = nn.Sequential(
            nn.Linear(word_vectors.shape[1], 256), nn.GELU(), nn.Linear(256, EMBEDDING_DIM), nn.Tanh()
        )
        self.layers = nn.ModuleList(nn.Linear(3 * (WIDTH if i else EMBEDDING_DIM), WIDTH) for i in range(LAYER_COUNT))
        self.hidden, self.output = nn.Linear(LAYER_COUNT * WIDTH, WIDTH), nn.Linear(WIDTH, len(Intent))

    def forward(self, word_ids: Tensor) -> Tensor:
        """`word_ids` (T,) are concatenated questions, each followed by SEPARATOR_INDEX. Returns their logits."""
        is_word = word_ids != SEPARATOR_INDEX
        lengths = (~is_word).nonzero()[:, 0].diff(prepend=torch.tensor([-1]))
        unique_ids, inverse = word_ids.unique(return_inverse=True)
        vectors = self.word_vectors[unique_ids]
        if self.training:
            vectors = vectors + VECTOR_NOISE * torch.randn_like(vectors)
        states = F.embedding(inverse, self.projection(vectors))
        states, pooled = states * is_word[:, None], []  # a separator is the zero padding of both its neighbors
        for index, layer in enumerate(self.layers):
            update = layer(torch.cat([states.roll(1, 0), states, states.roll(-1, 0)], 1)).relu() * is_word[:, None]
            states = states + update if index else update
            pooled.append(F.embedding_bag(torch.arange(len(states)), states, lengths.cumsum(0) - lengths, mode="max"))
        return self.output(self.hidden(F.dropout(torch.cat(pooled, 1), 0.1, self.training)).relu())

    @torch.no_grad()
    def export_tensors(self) -> dict[str, NDArray]:
        tensors = {"embeddings": (127 * self.projection(self.word_vectors)).round().to(torch.int8).numpy()}
        for index, layer in enumerate([*self.layers, self.hidden, self.output]):
            parameters = layer.state_dict()
            weight = parameters["weight"].T / (1 if index else 127)
            tensors[f"{index}.weight"] = np.ascontiguousarray(weight.half())
            tensors[f"{index}.bias"] = parameters["bias"].half().numpy()
        return tensors
