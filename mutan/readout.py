"""From each rank's z to its terms for any answer, and the data that an Answer keeps for that purpose."""

import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .captions import Caption
from .errors import InputError
from .preview import MAX_PREVIEW_SIDE, decode_preview, encode_preview
from .text.answers import normalize_answer
from .text.tokenizer import APOSTROPHE_TRANSLATION, MAX_CHARACTERS, normalize_text

PICKLED_TERM_STEP = 2**-16
MAX_PICKLED_PREVIEW_BYTES = 100_000


@dataclass(frozen=True, eq=False)
class Readout:
    """The linear map from each rank's z to its terms, centred on the mean over all answers."""

    weights: NDArray[np.float32]  # (z, answers)
    bias: NDArray[np.float32]
    answers: Sequence[str]
    captions: Sequence[Caption]

    @cached_property
    def _exact_index(self) -> dict[str, int]:
        return {answer: column for column, answer in enumerate(self.answers)}

    @cached_property
    def _normalized_index(self) -> dict[str, int]:
        return {_create_lookup_key(answer): column for answer, column in reversed(self._exact_index.items())}

    def find_column(self, answer: str) -> int:
        """`answer` may differ from the vocabulary's in case, accents, punctuation, articles and spelled numbers."""
        if not isinstance(answer, str):
            raise InputError(f"answer must be text (str), got {type(answer).__name__}.")
        for text in (answer, " ".join(answer.translate(APOSTROPHE_TRANSLATION).lower().split())):
            if text in self._exact_index:
                return self._exact_index[text]
        if (key := _create_lookup_key(answer)) and key in self._normalized_index:
            return self._normalized_index[key]
        raise InputError(f"“{answer[:60]}” is not one of the {len(self.answers):,} answers it can give.")

    def select_columns(self, answer: str, versus: str | None = None) -> tuple[NDArray[np.float32], np.float32]:
        """The weights and the bias of `answer`, less those of `versus`."""
        column = self.find_column(answer)
        if versus is None:
            return self.weights[:, column], self.bias[column]
        other = self.find_column(versus)
        return self.weights[:, column] - self.weights[:, other], self.bias[column] - self.bias[other]

    def compute_terms(self, z: NDArray[np.float32], answer: str, versus: str | None = None) -> "Explanation":
        weights, bias = self.select_columns(answer, versus)
        ranks = (z @ weights).tolist()
        return Explanation(ranks, float(bias), sum(ranks, float(bias)))


def _create_lookup_key(answer: str) -> str:
    return normalize_answer(normalize_text(answer[:MAX_CHARACTERS]))


@dataclass(frozen=True)
class Explanation:
    """sum(ranks) + bias == score"""

    ranks: list[float]
    bias: float
    score: float


@dataclass(frozen=True, eq=False)
class AnswerDetails:
    """What an Answer needs for its explanations, apart from the fields of its table row."""

    readout: Readout
    z: NDArray[np.float32]  # (R, z), with zeros for the ranks that are off
    compute_prior_z: Callable[[], NDArray[np.float32]]  # z without a photo, with all ranks on
    rank_mask: NDArray[np.bool_]
    attention_logits: NDArray[np.float32]  # (G, attention ranks, N)
    is_rewritten: bool
    preview: bytes | None  # None for `VQA.blank`

    @cached_property
    def prior_z(self) -> NDArray[np.float32]:
        return self.compute_prior_z() * self.rank_mask[:, None]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles every answer's terms with and without the photo, in place of the readout and the model."""
        readout, preview = self.readout, self.preview
        terms = np.vstack([np.vstack([self.z, self.prior_z]) @ readout.weights, readout.bias])
        if preview and len(preview) > MAX_PICKLED_PREVIEW_BYTES:
            preview = encode_preview(decode_preview(preview), MAX_PREVIEW_SIDE // 2)
        answers = zlib.compress(json.dumps(list(readout.answers)).encode(), 1)
        fields = self.rank_mask, self.attention_logits, self.is_rewritten, preview
        return _restore_details, (_compress_terms(terms), answers, readout.captions, *fields)


def _restore_details(terms: bytes, answers: bytes, captions: Sequence[Caption], *fields: Any) -> AnswerDetails:
    """The stored terms become the readout's weights, and each z_r selects one row of them."""
    rows = _decompress_terms(terms).reshape(2 * len(captions) + 1, -1)
    z, prior_z = np.split(np.eye(len(rows) - 1, dtype=np.float32), 2)
    readout = Readout(rows[:-1], rows[-1], json.loads(zlib.decompress(answers)), captions)
    return AnswerDetails(readout, z, prior_z.copy, *fields)


def _compress_terms(terms: NDArray[np.float32]) -> bytes:
    """Fixed-point values, grouped by byte position so that their nearly constant high bytes compress."""
    integers = np.rint(terms / PICKLED_TERM_STEP).astype("<i4")
    return zlib.compress(integers.view(np.uint8).reshape(-1, 4).T.tobytes(), 1)


def _decompress_terms(content: bytes) -> NDArray[np.float32]:
    integers = np.frombuffer(zlib.decompress(content), np.uint8).reshape(4, -1).T.copy().view("<i4")
    return (integers * PICKLED_TERM_STEP).astype(np.float32)
