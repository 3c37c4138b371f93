"""`mutan eval`: the report on a set of rows, and optionally the predictions and new rank profiles."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...checkpoint import CONFIG_FILE, Checkpoint, check_no_checkpoint_files
from ...errors import InputError, WeightsError
from ...tables.writer import check_output_file, write_records
from ..data.feature_cache import FeatureCache
from ..data.records import Row
from .prediction import Predictions, predict_rows
from .rank_profiles import compute_rank_profiles
from .report import Report, compute_report

PREDICTION_COLUMNS = ["image", "question", "answer", "confidence"]


def evaluate_checkpoint(
    checkpoint: Checkpoint,
    rows: Sequence[Row],
    cache: FeatureCache,
    predictions_file: Path | None = None,
    profile_directory: Path | None = None,
) -> Report | None:
    """Returns the report on the rows that have answers, if any."""
    has_answers = any(row.target for row in rows)
    if not has_answers and (profile_directory or not predictions_file):
        raise InputError("No row has answers to score against. Add the annotations, or use only --predictions FILE.")
    if predictions_file:
        check_output_file(predictions_file, "--predictions", _is_prediction)
    if profile_directory and not _holds_same_weights(profile_directory, checkpoint):
        check_no_checkpoint_files(profile_directory, "--profile-to")

    predictions = predict_rows(checkpoint, rows, cache)
    if predictions_file:
        _write_predictions(checkpoint, predictions, predictions_file)
    if not has_answers:
        return None
    predictions = predictions.select_annotated()
    if profile_directory:
        checkpoint.ranks = compute_rank_profiles(predictions, checkpoint.model)
        checkpoint.save(profile_directory)
    return compute_report(checkpoint, predictions, cache)


def _is_prediction(fields: dict[str, Any]) -> bool:
    return fields.keys() - {"question_id"} == set(PREDICTION_COLUMNS)


def _holds_same_weights(directory: Path, checkpoint: Checkpoint) -> bool:
    """Whether `directory` holds `checkpoint`, apart from the rank profiles."""
    try:
        existing = Checkpoint.load(directory)
    except WeightsError:
        return False
    files = [candidate.serialize() | {CONFIG_FILE: b""} for candidate in (existing, checkpoint)]
    return files[0] == files[1] and existing.calibration == checkpoint.calibration


def _write_predictions(checkpoint: Checkpoint, predictions: Predictions, path: Path) -> None:
    confidences = predictions.compute_confidences(checkpoint.calibration).tolist()
    records = [
        ({} if row.question_id is None else {"question_id": row.question_id})
        | {"image": row.image, "question": row.question, "answer": answer, "confidence": round(confidence, 4)}
        for row, answer, confidence in zip(predictions.rows, predictions.get_answer_texts(), confidences, strict=True)
    ]
    has_ids = any(row.question_id is not None for row in predictions.rows)
    write_records(path, ["question_id"] * has_ids + PREDICTION_COLUMNS, records)
