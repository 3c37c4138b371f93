"""Accuracy, calibration, and the model's dependence on the image and on each rank."""

import random
from dataclasses import replace
from typing import Any

from ...checkpoint import Checkpoint
from ..data.feature_cache import FeatureCache
from .calibration import compute_calibration_error
from .metrics import Estimate, compute_accuracy
from .prediction import Predictions, predict_rows
from .rank_profiles import compute_spread

Report = dict[str, Any]  # the object that `mutan eval --json` prints


def compute_report(checkpoint: Checkpoint, predictions: Predictions, cache: FeatureCache) -> Report:
    """Every row of `predictions` must have a target."""
    confidences, scores = predictions.compute_confidences(checkpoint.calibration), predictions.compute_vqa_scores()
    is_unsure, errors = confidences < checkpoint.calibration.unsure_below, 1 - scores
    return {
        "accuracy": {name: estimate._asdict() for name, estimate in estimate_accuracy(predictions).items()},
        "unrelated_photo": _compute_unrelated_image_accuracy(checkpoint, predictions, cache),
        "loss": predictions.losses.mean().item(),
        "calibration_error": compute_calibration_error(confidences, scores),
        "unsure_answers": is_unsure.float().mean().item(),
        "unsure_errors": (errors[is_unsure].sum() / errors.sum().clamp(min=1e-6)).item(),
        "spread": compute_spread(predictions.bars, predictions.rows),
        "spread_against_runner_up": compute_spread(predictions.contrasts, predictions.rows),
    }


def estimate_accuracy(predictions: Predictions) -> dict[str, Estimate]:
    return compute_accuracy(predictions.compute_vqa_scores().tolist(), [row.answer_type for row in predictions.rows])


def format_report(report: Report) -> str:
    unrelated = report["unrelated_photo"]
    return "\n".join(
        [
            f"{'':8} accuracy   95%  questions",
            *(
                f"{name:8} {estimate['value']:8.1f}  ±{estimate['margin']:3.1f}  {estimate['questions']:9,}"
                for name, estimate in report["accuracy"].items()
            ),
            f"With an unrelated photo: {'needs two different photos' if unrelated is None else f'{unrelated:.1f}'}",
            f"Loss: {report['loss']:.3f}",
            f"Expected calibration error: {report['calibration_error']:.3f}",
            f"Flagged unsure: {report['unsure_answers']:.0%} of answers, {report['unsure_errors']:.0%} of errors",
            f"Spread of the bars: {report['spread']:.2f}",
            f"Spread against the runner-up: {report['spread_against_runner_up']:.2f}",
        ]
    )


def _compute_unrelated_image_accuracy(
    checkpoint: Checkpoint, predictions: Predictions, cache: FeatureCache
) -> float | None:
    """The overall accuracy with each image replaced by one of different content, or None if there is no other."""
    name_by_file = {cache.files[name]: name for name in sorted({row.image for row in predictions.rows})}
    if len(files := list(name_by_file)) < 2:
        return None
    random.Random(0).shuffle(files)
    replacements = dict(zip(files, files[1:] + files[:1], strict=True))
    rows = [replace(row, image=name_by_file[replacements[cache.files[row.image]]]) for row in predictions.rows]
    return estimate_accuracy(predict_rows(checkpoint, rows, cache))["overall"].value
