"""The official VQA accuracy (Antol et al. 2015) and its weighted mean over answer types."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from ...text.answers import normalize_answer

# The share of each answer type in VQA v2's validation split.
TYPE_WEIGHTS = {"yes/no": 0.376, "number": 0.131, "other": 0.493}


def compute_vqa_score(prediction: str, answers: Sequence[str]) -> float:
    """Leaves out each of ten annotators in turn and averages min(1, matches / 3).

    With fewer answers the scale is kept: matching 40% of them scores 1. As in the official vqaEval.py, ten identical
    answers are compared without normalization.
    """
    if len(answers) == 10 and len({answer.strip() for answer in answers}) == 1:
        return float(prediction.strip() == answers[0].strip())
    matches = sum(normalize_answer(answer) == normalize_answer(prediction) for answer in answers) * 10 / len(answers)
    return min(1.0, 0.3 * matches)


class Estimate(NamedTuple):
    """A percentage, with half the width of its 95% interval."""

    value: float
    margin: float
    questions: int


def compute_accuracy(scores: Sequence[float], types: Sequence[str]) -> dict[str, Estimate]:
    """Accuracy for each answer type present, and under "overall" their mean weighted by TYPE_WEIGHTS."""
    result = {}
    for name in TYPE_WEIGHTS:
        if values := [100 * score for score, kind in zip(scores, types, strict=True) if kind == name]:
            margin = 1.96 * statistics.pstdev(values) / math.sqrt(len(values))
            result[name] = Estimate(statistics.fmean(values), margin, len(values))
    shares = [(TYPE_WEIGHTS[name] / sum(map(TYPE_WEIGHTS.__getitem__, result)), e) for name, e in result.items()]
    overall = Estimate(sum(w * e.value for w, e in shares), math.hypot(*(w * e.margin for w, e in shares)), len(scores))
    return result | {"overall": overall}
