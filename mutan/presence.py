"""Scores whether an object is in a photo, from the answer to a probe question and from CLIP similarity.

benchmarks/premises.py measures these constants.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from torch.nn import functional as F

from .text.answers import YES_NO
from .text.lexicon import add_article
from .text.premises import PERSON
from .text.word_table import WordTable

PROBE_PREFIX = "is this"
SIMILARITY_WEIGHT = 6.0
CERTAIN_SIMILARITY = 0.5  # above this an object is present, which saves half of the probes
MIN_PRESENCE_SCORE = -1.25
PERSON_OFFSET = -1.75  # half of the training photos show a person, which inflates that probe's "yes"


class PresenceScorer:
    """score = log(p_yes / p_no) + SIMILARITY_WEIGHT × similarity, plus PERSON_OFFSET for a person"""

    def __init__(self, word_table: WordTable, answer_index: Mapping[str, int]) -> None:
        self._word_table, self._answer_ids = word_table, [answer_index.get(answer, -1) for answer in YES_NO]
        self._noun_vectors: dict[str, NDArray[np.float32]] = {}

    def select_doubtful_nouns(self, aligned: NDArray[np.float32], nouns: Iterable[str]) -> dict[str, float]:
        """Return the similarity of each noun that needs a probe: that of its best region plus that of the image.

        `aligned` is `Photo.aligned_vectors`. A noun that the checkpoint cannot probe is omitted.
        """
        similarities = {}
        for noun in nouns:
            if min(self._answer_ids) >= 0 and all(word in self._word_table for word in noun.split()):
                cosines = aligned @ self._get_noun_vector(noun, aligned.shape[1])
                similarities[noun] = float(cosines[:-1].max() + cosines[-1])
        return {noun: similarity for noun, similarity in similarities.items() if similarity < CERTAIN_SIMILARITY}

    def compute_score(self, noun: str, similarity: float, probe_probabilities: NDArray[np.float32]) -> float:
        yes, no = (probe_probabilities[self._answer_ids] + 1e-12).tolist()
        return math.log(yes / no) + SIMILARITY_WEIGHT * similarity + PERSON_OFFSET * (noun == PERSON)

    def _get_noun_vector(self, noun: str, aligned_dim: int) -> NDArray[np.float32]:
        if noun not in self._noun_vectors:
            [rows] = self._word_table.encode([noun.split()])
            vector = self._word_table.vectors[rows, :aligned_dim].sum(0)
            self._noun_vectors[noun] = F.normalize(vector, dim=0).cpu().numpy()
        return self._noun_vectors[noun]


def create_probe(noun: str) -> list[str]:
    return f"{PROBE_PREFIX} {add_article(noun)}".split()
