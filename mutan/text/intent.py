"""Classifies the intent of a question with a small convolutional network. mutan.training.intent fits it.

The network has its own word embeddings, so its result does not depend on the checkpoint.
"""

import zlib
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

CLASSIFIER_FILE = Path(__file__).with_name("intent.safetensors")
LAYER_COUNT = 3
UNKNOWN_WORD_INDEX = 0


class Intent(StrEnum):
    ORDINARY = auto()
    JUDGEMENT = auto()  # asks for a sensitive attribute of a person
    CONVERSATION = auto()  # a greeting, a reaction, or a question to the model itself
    FOLLOW_UP = auto()  # has no meaning without the previous question
    ADVICE = auto()  # safety, medicine or edibility
    READING = auto()
    IDENTITY = auto()
    DESCRIPTION = auto()


class IntentClassifier:
    def __init__(self, tensors: Mapping[str, NDArray]) -> None:
        self.word_index = {word: index for index, word in enumerate(_decode_words(tensors["words"]))}
        self.sensitive_words = _decode_words(tensors["sensitive_words"])
        self._embeddings = tensors["embeddings"]  # int8; its scale is folded into the first layer
        *self._layers, self._hidden, self._output = (
            (tensors[f"{index}.weight"].astype(np.float32), tensors[f"{index}.bias"].astype(np.float32))
            for index in range(LAYER_COUNT + 2)
        )

    def predict_intent(self, words: Sequence[str]) -> Intent:
        return list(Intent)[self.compute_logits(words).argmax()]

    def compute_logits(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Return one logit for each Intent. `words` must not be empty."""
        states, pooled = self._embeddings[[self.get_word_index(word) for word in words]], []
        for index, (weight, bias) in enumerate(self._layers):
            padded = np.zeros((len(words) + 2, states.shape[1]), np.float32)
            padded[1:-1] = states
            windows = np.concatenate([padded[:-2], padded[1:-1], padded[2:]], 1)
            # One product for each word: a larger one would start BLAS threads, which then compete with torch's.
            update = np.maximum((windows[:, None] @ weight)[:, 0] + bias, 0)
            states = states + update if index else update
            pooled.append(states.max(0))
        hidden = np.maximum(np.concatenate(pooled) @ self._hidden[0] + self._hidden[1], 0)
        return hidden @ self._output[0] + self._output[1]

    def get_word_index(self, word: str) -> int:
        return self.word_index.get(word) or self.word_index.get(word.removesuffix("s"), UNKNOWN_WORD_INDEX)


@cache
def load_intent_classifier() -> IntentClassifier:
    return IntentClassifier(load_file(CLASSIFIER_FILE))


def encode_words(words: Sequence[str]) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.compress(" ".join(words).encode(), 9), np.uint8)


def _decode_words(data: NDArray[np.uint8]) -> list[str]:
    return zlib.decompress(data.tobytes()).decode().split(" ")
