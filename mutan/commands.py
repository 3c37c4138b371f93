"""What each `mutan` subcommand does with its parsed arguments.

Imports are local, so that help, usage errors and invalid input do not wait for torch.
"""

import atexit
import gc
import json
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .runtime.garbage_collection import pause_garbage_collection

if TYPE_CHECKING:
    from .checkpoint import Checkpoint
    from .training.data.feature_cache import FeatureCache
    from .training.data.records import Row
    from .training.evaluation.report import Report
    from .vqa import VQA

DEFAULT_EPOCHS, MIN_DEFAULT_STEPS = 5, 30
MAX_ADAPTED_ROWS, MAX_ADAPTED_IMAGES = 25_000, 5_000  # the adapter rank's size and latency grow with both
FULL_TRAINING_OPTIONS = ("epochs", "steps", "learning_rate", "weight_decay", "rank_loss_weight", "boxes_file", "bank")


@pause_garbage_collection()
def run_ask(args: Namespace) -> None:
    from .image import open_photo
    from .text.tokenizer import check_question_length

    for question in args.questions:
        check_question_length(question)
    image = open_photo(args.photo)
    from .vqa import load

    atexit.register(gc.freeze)  # skips the collections of the interpreter's shutdown
    for answer in load(args.weights, args.device, args.precision).ask(image, args.questions, args.ranks):
        if args.json:
            print(json.dumps(answer.to_reply()))
        else:
            confidence = f"{answer.confidence:.0%}{', unsure' if answer.unsure else ''}"
            print(f"{answer.text} ({'do not rely on it' if answer.is_advice else confidence})")
            if answer.is_rewritten:
                print(f"Answered: {answer.question}", file=sys.stderr)
            for warning in answer.list_warnings():
                print(warning, file=sys.stderr)


def run_predict(args: Namespace) -> None:
    from .tables.prediction import predict_table

    def load_model() -> "VQA":
        from .vqa import load

        return load(args.weights, args.device, args.precision)

    summary = predict_table(args.table, args.photos, args.out, load_model, args.ranks)
    print(f"Answered {summary.row_count - summary.error_count:,} of {summary.row_count:,} rows in {args.out}.")
    if summary.error_count == summary.row_count:
        raise InputError(f"Every row failed. {summary.first_error}")
    if summary.error_count:
        print(f"The error column has the cause of each failure. The first: {summary.first_error}", file=sys.stderr)


def run_eval(args: Namespace) -> None:
    from .training.data.records import read_rows

    rows = read_rows(args.data, args.photos)
    from .training.evaluation.pipeline import evaluate_checkpoint
    from .training.evaluation.report import format_report

    checkpoint, cache = _load_checkpoint_and_cache(args.weights, args, args.precision)
    if report := evaluate_checkpoint(checkpoint, rows, cache, args.predictions, args.profile_to):
        print(json.dumps(report) if args.json else format_report(report))


def run_train(args: Namespace) -> None:
    from .model import ModelConfig
    from .training.config import RunConfig
    from .training.data.records import read_rows
    from .training.supervised import train_checkpoint

    architecture = _get_given_options(args, "fusion", "rank", "match_ranks")
    if args.warm_start and architecture:
        raise InputError("--from keeps the architecture of its weights. Omit --fusion, --rank and --no-match-ranks.")
    rows = read_rows(args.data, args.photos)
    if args.warm_start and not args.full:
        has_training_options = bool(_get_given_options(args, *FULL_TRAINING_OPTIONS))
        is_large = len(rows) > MAX_ADAPTED_ROWS or len({row.image for row in rows}) > MAX_ADAPTED_IMAGES
        if not has_training_options and not is_large:
            return _run_adaptation(rows, args)
        excess = f"There are over {MAX_ADAPTED_ROWS:,} rows or {MAX_ADAPTED_IMAGES:,} photos"
        cause = "A training option is given" if has_training_options else excess
        print(f"{cause}, so every weight is trained. This can lower accuracy on other photos.", file=sys.stderr)
    batch_size = RunConfig.images_per_batch * RunConfig.questions_per_image
    defaults = {
        "steps": max(MIN_DEFAULT_STEPS, round((args.epochs or DEFAULT_EPOCHS) * len(rows) / batch_size)),
        "learning_rate": RunConfig.learning_rate / (5 if args.warm_start else 1),
        "model": ModelConfig(**architecture),
    }
    _run_pipeline(train_checkpoint, rows, args, defaults)


def run_distil(args: Namespace) -> None:
    from .checkpoint import resolve_checkpoint_directory
    from .training.config import DISTILLATION_DEFAULTS
    from .training.data.records import read_rows
    from .training.distillation.pipeline import distil_checkpoint

    if args.teacher == "self" and args.backbone_learning_rate:
        raise InputError("--teacher self trains on stored ResNet features. Omit --backbone-rate.")
    args.warm_start = str(resolve_checkpoint_directory(args.warm_start))
    _run_pipeline(distil_checkpoint, read_rows(args.data, args.photos), args, DISTILLATION_DEFAULTS[args.teacher])


def run_label(args: Namespace) -> None:
    from .training.labeling.pipeline import label_directory

    bank, (checkpoint, cache) = _read_bank(args), _load_checkpoint_and_cache(args.weights, args)
    label_directory(checkpoint, bank, cache, args.out, args.per_photo, args.shard, args.seed)
    print(f"The labels are in {args.out}.")


def run_publish(args: Namespace) -> None:
    from . import publish

    if args.what == "weights":
        publish.publish_weights(args.repo, args.weights, args.private, args.dry_run)
    else:
        publish.publish_space(args.repo, args.weights, args.examples, args.hardware, args.private, args.dry_run)


def _run_adaptation(rows: list["Row"], args: Namespace) -> None:
    from .training.adaptation.pipeline import adapt_checkpoint

    checkpoint, cache = _load_checkpoint_and_cache(args.warm_start, args)
    report = adapt_checkpoint(checkpoint, rows, cache, args.out)
    print(f"The weights are in {args.out}.\n{report.format_text()}")


def _run_pipeline(
    pipeline: Callable[..., "Report | None"], rows: list["Row"], args: Namespace, defaults: dict[str, Any]
) -> None:
    """Options whose `dest` is a field of RunConfig override `defaults`."""
    from dataclasses import fields

    from .device import resolve_device
    from .training.config import RunConfig
    from .training.evaluation.report import format_report

    options = defaults | _get_given_options(args, *(field.name for field in fields(RunConfig)))
    config = RunConfig(args.photos, args.out, args.cache, **options)
    report = pipeline(rows, _read_bank(args), config, resolve_device(args.device))
    print(f"The weights are in {args.out}.")
    if report:
        print(f"On photos held out of training:\n{format_report(report)}")
        if start := report.get("starting_weights"):
            print(f"The starting weights on the same photos:\n{format_report(start)}")


def _read_bank(args: Namespace) -> list["Row"]:
    from .training.data.records import read_rows

    return read_rows(args.bank) if args.bank else []


def _load_checkpoint_and_cache(
    weights: str | None, args: Namespace, precision: str | None = None
) -> tuple["Checkpoint", "FeatureCache"]:
    from .checkpoint import Checkpoint
    from .device import resolve_device
    from .training.data.feature_cache import FeatureCache

    checkpoint = Checkpoint.load(weights)
    return checkpoint, FeatureCache(
        args.cache, args.photos, checkpoint.backbone, resolve_device(args.device), precision
    )


def _get_given_options(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}
