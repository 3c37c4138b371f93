"""`mutan train`: from rows with answers to a calibrated checkpoint, on cached features of a frozen ResNet."""

import random
import sys
from collections.abc import Sequence
from functools import partial

import torch

from ..backbone import BackboneConfig, BackboneSpec
from ..checkpoint import Checkpoint
from .config import RunConfig
from .data.box_questions import generate_counting_rows
from .data.feature_cache import FeatureCache
from .data.implied_questions import generate_implied_rows
from .data.records import Row
from .data.sampling import iterate_batches, split_rows
from .evaluation.prediction import predict_rows
from .evaluation.report import Report, compute_report
from .finalization import finalize_checkpoint, subsample_rows
from .initialization import create_checkpoint, extend_vocabulary
from .losses import AnswerObjective
from .run_directory import RunDirectory, load_warm_start
from .trainer import run_training_loop


def train_checkpoint(
    rows: Sequence[Row], bank: Sequence[Row], config: RunConfig, device: torch.device
) -> Report | None:
    """Writes a checkpoint to `config.output_directory`, and returns its report on the validation rows, if any.

    `bank` holds rows whose images are not available. They add words, and train the answer without an image.
    """
    torch.set_flush_denormal(True)  # denormal probabilities are slow on a CPU
    train_rows, validation_rows = split_rows(rows)
    run = RunDirectory(config, [*rows, *bank])
    start = load_warm_start(config.warm_start) if config.warm_start else None
    backbone = start.backbone if start else BackboneSpec(BackboneConfig(elongated_input=True))
    cache = FeatureCache(config.cache_directory, config.photo_directory, backbone, device)
    cache.add_images(row.image for row in (*train_rows, *validation_rows))

    rng, image_names = random.Random(config.seed), sorted({row.image for row in train_rows})
    train_rows += generate_implied_rows(train_rows, rng)
    if config.boxes_file:
        train_rows += generate_counting_rows(config.boxes_file, set(image_names), rng)

    def initialize_checkpoint() -> Checkpoint:
        torch.manual_seed(config.seed)
        if start:
            return extend_vocabulary(start, [*train_rows, *bank], device)
        sample = rng.sample(image_names, min(256, len(image_names)))
        return create_checkpoint(config.model, [*train_rows, *bank], cache, sample, config.word_count)

    checkpoint = run.load_initial_checkpoint(initialize_checkpoint)
    if unknown := [row.top_answer for row in train_rows if row.top_answer not in checkpoint.vocabulary.answer_index]:
        message = f"{len(unknown):,} rows have an answer that is too rare for the vocabulary, such as “{unknown[0]}”."
        print(f"{message} Adapt the result to teach them.", file=sys.stderr)
    blank_rows = [row for row in bank if row.target]
    batches = partial(iterate_batches, train_rows, blank_rows, checkpoint.vocabulary, cache, config)
    run_training_loop(AnswerObjective(checkpoint.model, config).to(device), batches, config, run.state_file)
    report = finalize_checkpoint(checkpoint, train_rows, validation_rows, cache, run)
    if report and start:
        predictions = predict_rows(start, subsample_rows(validation_rows), cache)
        report["starting_weights"] = compute_report(start, predictions, cache)
    return report
