"""The paper's comparison of fusions: equal runs in which only the answer fusion differs.

Each finished run is appended to the results file, which the page draws, so the comparison resumes.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from mutan.checkpoint import Checkpoint
from mutan.device import resolve_device
from mutan.model import ModelConfig, MutanVQA
from mutan.training.config import RunConfig
from mutan.training.data.feature_cache import FeatureCache
from mutan.training.data.records import read_rows
from mutan.training.data.sampling import iterate_batches, split_rows
from mutan.training.evaluation.prediction import predict_rows
from mutan.training.evaluation.report import estimate_accuracy
from mutan.training.losses import AnswerObjective
from mutan.training.trainer import run_training_loop

BASE_CONFIG = ModelConfig(match_ranks=False, context=0, film=0, glance=0, position=False)
BASELINES = {"Concatenation": "concat", "MCB": "mcb", "MLB": "mlb", "Tucker": "tucker"}
RUNS = {name: replace(BASE_CONFIG, fusion=fusion) for name, fusion in BASELINES.items()}
RUNS |= {f"MUTAN, R = {rank}": replace(BASE_CONFIG, rank=rank) for rank in (1, 5, 10, 20)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    for option in ("--photos", "--dev", "--dev-photos", "--cache"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--tables", help="weights whose vocabularies and frozen tables every run takes")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("demo/comparison.json"))
    args = parser.parse_args(argv)

    base, device = Checkpoint.load(args.tables), resolve_device()
    backbone = replace(base.backbone, delta=None, int8_tables=None)  # a fine-tuned ResNet would favor MUTAN
    (train_rows, validation_rows), dev_rows = split_rows(read_rows(args.data)), read_rows([args.dev])
    validation_rows = [row for row in validation_rows if not row.answers]  # the teacher's labels
    cache, dev_cache = (FeatureCache(args.cache, path, backbone, device) for path in (args.photos, args.dev_photos))
    cache.add_images(row.image for row in train_rows)
    config = RunConfig(args.photos, args.out.parent, args.cache, args.steps, images_per_batch=32, rank_loss_weight=0)
    iterate_from_step = partial(iterate_batches, train_rows, [], base.vocabulary, cache, config)
    results = json.loads(args.out.read_text()) if args.out.exists() else []
    for name, model_config in list(RUNS.items())[len(results) :]:
        torch.manual_seed(0)
        model = MutanVQA(model_config, len(base.vocabulary.words), len(base.vocabulary.answers))
        model.load_state_dict(dict(base.model.named_buffers()), strict=False)
        with tempfile.TemporaryDirectory() as directory:
            run_training_loop(
                AnswerObjective(model, config).to(device), iterate_from_step, config, Path(directory, "state")
            )
        checkpoint = Checkpoint(model, base.vocabulary, backbone)
        accuracy = estimate_accuracy(predict_rows(checkpoint, dev_rows, dev_cache))["overall"]
        results.append(
            {
                "name": name,
                "parameters": sum(parameter.numel() for parameter in model.fusion.parameters()),
                "accuracy": round(accuracy.value, 1),
                "margin": round(accuracy.margin, 1),
                "loss": round(predict_rows(checkpoint, validation_rows, cache).losses.mean().item(), 3),
            }
        )
        print(results[-1], f"(loss on {len(validation_rows):,} rows)", flush=True)
        args.out.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
