"""The last stage of a run: calibrate the confidence, profile the ranks, and save the checkpoint."""

from collections.abc import Sequence

from ..checkpoint import Checkpoint
from .data.feature_cache import FeatureCache
from .data.records import Row
from .evaluation.calibration import fit_calibration
from .evaluation.prediction import predict_rows
from .evaluation.rank_profiles import compute_rank_profiles
from .evaluation.report import Report, compute_report
from .run_directory import RunDirectory

MIN_CALIBRATION_ROWS = 100
MIN_REPROFILING_ROWS = 500  # to replace the rank profiles of the starting weights
MAX_EVALUATION_ROWS = 20_000


def finalize_checkpoint(
    checkpoint: Checkpoint,
    train_rows: Sequence[Row],
    validation_rows: Sequence[Row],
    cache: FeatureCache,
    run: RunDirectory,
) -> Report | None:
    """Returns the report on `validation_rows`, if any.

    With too few of them, the calibration and the rank profiles are kept. A new model is profiled on `train_rows`.
    """
    checkpoint.model.half().float()  # measure the weights as they will be stored
    ten_answer_rows = [row for row in validation_rows if len(row.answers) == 10]
    validation = predict_rows(checkpoint, subsample_rows(validation_rows), cache)
    if len(validation.rows) >= MIN_CALIBRATION_ROWS:
        has_enough = len(ten_answer_rows) >= MIN_CALIBRATION_ROWS
        sample = predict_rows(checkpoint, ten_answer_rows, cache) if has_enough else validation
        answers, scores = sample.get_answer_texts(), sample.compute_vqa_scores()
        checkpoint.calibration = fit_calibration(sample.probabilities, answers, scores)
    if not checkpoint.ranks or len(validation.rows) >= MIN_REPROFILING_ROWS:
        has_enough = len(validation.rows) >= MIN_CALIBRATION_ROWS
        profiled = validation if has_enough else predict_rows(checkpoint, subsample_rows(train_rows), cache)
        checkpoint.ranks = compute_rank_profiles(profiled, checkpoint.model)
    run.complete_run(checkpoint)
    return compute_report(checkpoint, validation, cache) if validation_rows else None


def subsample_rows(rows: Sequence[Row]) -> Sequence[Row]:
    return rows[:: 1 + len(rows) // MAX_EVALUATION_ROWS]
