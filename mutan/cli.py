"""The argument parser of the `mutan` command. commands.py runs the subcommands."""

import argparse
import math
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import __version__, commands
from .errors import InputError, WeightsError


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a positive integer, got {text!r}")
    return int(text)


def parse_non_negative_float(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a finite, non-negative number, got {text!r}")


def parse_positive_float(text: str) -> float:
    if not (value := parse_non_negative_float(text)):
        raise argparse.ArgumentTypeError(f"must be above 0, got {text!r}")
    return value


def parse_ranks(text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be integers separated by commas, got {text!r}") from None


def parse_shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)) or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"must be I/N with I from 0 to N-1, got {text!r}")
    return int(match[1]), int(match[2])


SHARED_OPTIONS: dict[str, dict[str, Any]] = {
    "data": {
        "nargs": "+",
        "type": Path,
        "help": "CSV or JSON Lines rows, or official VQA question and annotation files",
    },
    "--photos": {"required": True, "type": Path, "help": "the directory of the photos that the rows name"},
    "--weights": {"help": "a directory or Hub id (default: $MUTAN_WEIGHTS, else the shipped weights)"},
    "--device": {"help": "cpu, cuda or mps (default: the fastest available)"},
    "--precision": {"choices": ["int8", "bf16", "fp16", "fp32"], "help": "of the ResNet (default: the fastest)"},
    "--cache": {
        "type": Path,
        "default": Path.home() / ".cache/mutan",
        "help": "the directory for ResNet features (default: %(default)s)",
    },
    "--bank": {"nargs": "+", "type": Path, "metavar": "DATA", "help": "rows whose photos are not available"},
    "--ranks": {"type": parse_ranks, "metavar": "0,3", "help": "keep only these ranks on"},
    "--seed": {"type": int, "default": 0},
    "--json": {"action": "store_true", "help": "print JSON"},
    "--out": {"required": True, "type": Path, "help": "the output directory for the weights"},
}
TRAINING_OPTIONS = "data --photos --out --bank --seed --device --cache"
LEARNING_RATE: dict[str, Any] = {"dest": "learning_rate", "type": parse_positive_float, "metavar": "RATE"}


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("mutan", description="Visual question answering with MUTAN.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, shared_options: str) -> Callable[..., object]:
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=getattr(commands, f"run_{name}"))
        for option in shared_options.split():
            subparser.add_argument(option, **SHARED_OPTIONS[option])
        return subparser.add_argument

    add = add_command("ask", "answer questions about a photo", "--ranks --json --weights --device --precision")
    add("photo", type=Path)
    add("questions", nargs="+", metavar="question")

    add = add_command("predict", "answer a table of questions", "--photos --ranks --weights --device --precision")
    add("table", type=Path, help="a CSV or JSON Lines file with the columns image and question")
    add("--out", required=True, type=Path, metavar="FILE", help="the table with its answers, as .csv, .jsonl or .json")

    add = add_command("eval", "score weights", "data --photos --json --weights --device --precision --cache")
    add("--predictions", type=Path, metavar="FILE", help="write every row's answer, as .csv, .jsonl or .json")
    add("--profile-to", type=Path, metavar="DIRECTORY", help="save the weights with their ranks measured on these rows")

    add = add_command("train", "train weights; run it again to resume", TRAINING_OPTIONS)
    add("--from", dest="warm_start", metavar="WEIGHTS", help="adapt these weights: a directory or Hub id")
    add("--full", action="store_true", help="with --from, train every weight, as any option from --epochs on does")
    add("--epochs", type=parse_positive_float, help="passes over the rows (default: 5)")
    add("--steps", type=parse_positive_integer, help="batches of 1,024 questions; overrides --epochs")
    add("--rate", **LEARNING_RATE, help="the peak learning rate (default: 0.002, and a fifth of that with --from)")
    add("--weight-decay", type=parse_non_negative_float, help="raise it for many passes over few rows (default: 0.1)")
    add("--boxes", dest="boxes_file", type=Path, metavar="FILE", help="object boxes, which add counting questions")
    add("--fusion", choices=["mutan", "tucker", "mlb", "mcb", "concat"], help="the answer fusion (default: mutan)")
    add("--rank", type=parse_positive_integer, help="MUTAN's learned ranks (default: 8)")
    add("--no-match-ranks", dest="match_ranks", action="store_const", const=False, help="omit the CLIP ranks")
    add(
        "--rank-loss",
        dest="rank_loss_weight",
        type=parse_non_negative_float,
        metavar="WEIGHT",
        help="the weight of the loss that makes ranks specialize (default: 1; 0 disables it)",
    )

    summary = "train on a teacher's answers about crops, on a GPU; run it again to resume"
    add = add_command("distil", summary, TRAINING_OPTIONS)
    add("--from", dest="warm_start", metavar="WEIGHTS", help="a directory or Hub id (default: the shipped weights)")
    add("--teacher", choices=["blip", "self"], default="blip", help="self teaches only sides, and needs no GPU")
    add("--views", dest="view_count", required=True, type=parse_positive_integer, metavar="N", help="crops to label")
    add("--steps", required=True, type=parse_positive_integer, help="batches of 256 crops, or 32 with --teacher self")
    add("--rate", **LEARNING_RATE, help="the head's peak learning rate (default: 0.002, or 0.0004 with self)")
    add(
        "--backbone-rate",
        dest="backbone_learning_rate",
        type=parse_non_negative_float,
        metavar="RATE",
        help="the ResNet's peak learning rate, such as 0.004 (default: 0, which freezes it)",
    )
    add("--compile", action="store_true", help="use torch.compile, which needs a C compiler and minutes to start")

    add = add_command("label", "label photos with a teacher model", "--bank --seed --weights --device --cache")
    add("photos", type=Path, help="a directory of photos")
    add("--out", type=Path, default=Path("labels.jsonl"), help="appended to, so a run resumes (default: %(default)s)")
    add("--per-photo", type=parse_positive_integer, default=33, metavar="N", help="questions (default: %(default)s)")
    add("--shard", type=parse_shard, default=(0, 1), metavar="I/N", help="label only part I of N, counted from 0")

    add = add_command("publish", "upload a Space or weights to the Hugging Face Hub", "--weights")
    add("what", choices=["space", "weights"])
    add("repo", metavar="OWNER/NAME")
    add("--hardware", help="of a Space: zero-a10g (ZeroGPU, the default for a new one), cpu-basic, t4-small, ...")
    add("--examples", type=Path, metavar="DIRECTORY", help="a Space's example photos")
    add("--private", action="store_true")
    add("--dry-run", action="store_true", help="list the uploads and deletions, and change nothing")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = create_parser().parse_args(argv)
    try:
        args.run(args)
    except (InputError, WeightsError, OSError) as error:
        sys.exit(f"mutan: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
