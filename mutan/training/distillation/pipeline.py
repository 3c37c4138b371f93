"""Pseudo-labels views of the images with the teacher, and trains the student on them."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from ...checkpoint import FLOAT8, Checkpoint
from ...errors import InputError
from ..config import RunConfig
from ..data.feature_cache import FeatureCache
from ..data.images import list_image_names, load_image
from ..data.implied_questions import generate_implied_rows
from ..data.records import Row
from ..data.sampling import split_rows
from ..evaluation.report import Report
from ..finalization import finalize_checkpoint
from ..initialization import add_optional_layers, calibrate_backbone, rebuild_model
from ..run_directory import RunDirectory, load_warm_start
from ..trainer import run_training_loop
from .interpolation import interpolate_weights
from .objective import DistillationObjective, create_self_objective
from .self_labeling import SelfLabeler
from .view_labeling import ViewLabeler

MAX_PROFILE_ROWS = 1000  # training rows on which the ranks are profiled if there are too few validation rows


def distil_checkpoint(
    rows: Sequence[Row], bank: Sequence[Row], config: RunConfig, device: torch.device
) -> Report | None:
    """Writes a checkpoint to `config.output_directory`, and returns its report on the validation rows, if any.

    The student learns from the teacher alone. `rows` only calibrate it, and their validation images are not labeled.
    """
    train_rows, validation_rows = split_rows(rows)
    train_rows = train_rows[:MAX_PROFILE_ROWS]
    row_images = list(dict.fromkeys(row.image for row in (*train_rows, *validation_rows)))
    for name in row_images:  # fail before training, not after it
        load_image(config.photo_directory / name)
    validation_files = {config.photo_directory / row.image for row in validation_rows}
    names = [n for n in list_image_names(config.photo_directory) if config.photo_directory / n not in validation_files]
    if not names:
        raise InputError(f"--photos {config.photo_directory} has only validation photos.")
    random.Random(config.seed).shuffle(names)

    run = RunDirectory(config, [*rows, *bank], names)
    checkpoint = run.load_initial_checkpoint(partial(_create_student, config))
    bank = [*bank, *generate_implied_rows(bank, random.Random(config.seed))]
    is_own_teacher = config.teacher == "self"
    labeler = (SelfLabeler if is_own_teacher else ViewLabeler)(checkpoint, bank, config, device)
    batches = partial(labeler.create_dataset(names, run.path).iterate_batches, config)
    del labeler  # frees the teacher's memory

    torch.backends.cudnn.benchmark = True  # every batch of pixels has the same shape
    objective = (create_self_objective if is_own_teacher else DistillationObjective)(checkpoint, config).to(device)
    run_training_loop(objective, batches, config, run.state_file)
    model, trained = checkpoint.model, objective.model
    model.load_state_dict(interpolate_weights(model, trained) if is_own_teacher else trained.state_dict())
    if isinstance(objective, DistillationObjective) and config.backbone_learning_rate:
        backbone = replace(checkpoint.backbone, delta=objective.backbone.export_delta())
        checkpoint.backbone = calibrate_backbone(backbone, config.photo_directory, names)
    cache = FeatureCache(config.cache_directory, config.photo_directory, checkpoint.backbone, device)
    return finalize_checkpoint(checkpoint, train_rows, validation_rows, cache, run)


def _create_student(config: RunConfig) -> Checkpoint:
    torch.manual_seed(config.seed)
    checkpoint = load_warm_start(config.warm_start)
    checkpoint.model = add_optional_layers(checkpoint.model)
    if config.teacher == "blip":  # the other teacher freezes the image encoder, which could not recover from this
        checkpoint.model = rebuild_model(checkpoint.model, context=0)
    word_vectors = checkpoint.model.question_encoder.word_vectors
    word_vectors.copy_(word_vectors.to(FLOAT8))  # halves the file size of the largest table
    return checkpoint
