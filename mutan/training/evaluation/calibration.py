"""Fits the map from the top probability to the expected VQA score."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ...checkpoint import Calibration
from ...text.answers import YES_NO

BIN_COUNT = 10
# Among the answers that are not flagged as unsure. A larger one would leave a yes or no at even odds unflagged,
# because annotators disagree on those, and either answer earns most of the credit.
MAX_RISK = 0.12
MIN_SLOPE = 0.05  # keeps the confidence increasing in the probability


def fit_calibration(probabilities: Tensor, answers: Sequence[str], scores: Tensor) -> Calibration:
    """Logistic regression of `scores` on logit(probability), regularized toward the identity for small samples."""
    logits, identity = probabilities.double().logit(1e-6), torch.tensor([1.0, 0.0, 0.0], dtype=torch.float64)
    is_yes_no = torch.tensor([answer in YES_NO for answer in answers])
    coefficients = identity.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([coefficients], max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        predicted = coefficients[0].clamp(min=MIN_SLOPE) * logits + coefficients[1] + coefficients[2] * is_yes_no
        loss = F.binary_cross_entropy_with_logits(predicted, scores.double(), reduction="sum")
        loss = loss + (coefficients - identity).square().sum()
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    slope, offset, yes_no_offset = (round(value, 4) for value in coefficients.tolist())
    calibration = Calibration(max(slope, MIN_SLOPE), offset, yes_no_offset=yes_no_offset)
    return replace(calibration, unsure_below=_find_unsure_threshold(calibration(probabilities, answers), scores))


def compute_calibration_error(confidences: Tensor, scores: Tensor) -> float:
    """The expected calibration error over bins of equal width."""
    bins = (confidences * BIN_COUNT).long().clamp(max=BIN_COUNT - 1)
    return torch.zeros(BIN_COUNT).index_add(0, bins, confidences - scores).abs().sum().item() / len(scores)


def _find_unsure_threshold(confidences: Tensor, scores: Tensor) -> float:
    """The lowest confidence on the risk-coverage curve above which the mean error is at most MAX_RISK."""
    sorted_confidences, order = confidences.sort(descending=True)
    risks = (1 - scores[order]).cumsum(0) / torch.arange(1, len(scores) + 1)
    return round(sorted_confidences.where(risks <= MAX_RISK, 1).min().item(), 2)
