"""The time that each way of answering a table takes, and the peak memory of the commands. Run it on an idle machine."""

import argparse
import csv
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import mutan
from mutan.training.data.records import read_rows

from .common import ROOT, create_jpeg

TEMPLATES = ["What color is the {}?", "Is there a {} in the photo?", "Where is the {}?", "What is next to the {}?"]
NOUNS = "cat dog cup car table person flag tower spoon camera helmet tree window bus chair plate".split()
MAX_PHOTO_COUNT = 100


def write_table(directory: Path, row_count: int) -> tuple[list[Path], list[str]]:
    """Writes questions.csv in random order, with four rows for each photo up to MAX_PHOTO_COUNT photos."""
    rng = random.Random(0)
    files = [directory / f"{seed}.jpg" for seed in range(min(MAX_PHOTO_COUNT, -(-row_count // 4)))]
    for seed, file in enumerate(files):
        file.write_bytes(create_jpeg(seed))
    photos = rng.sample(list(itertools.islice(itertools.cycle(files), row_count)), row_count)
    questions = [rng.choice(TEMPLATES).format(rng.choice(NOUNS)) for _ in photos]
    rows = [(photo.name, question, "yes") for photo, question in zip(photos, questions, strict=True)]
    with (directory / "questions.csv").open("w", newline="") as table:
        csv.writer(table).writerows([("image", "question", "answer"), *rows])
    return photos, questions


def measure_call(function: Callable[[], object]) -> str:
    start, cpu_start = time.perf_counter(), time.process_time()
    function()
    return f"{time.perf_counter() - start:.2f} s, CPU {time.process_time() - cpu_start:.2f} s"


def measure_command(*arguments: object) -> str:
    start, command = time.perf_counter(), [sys.executable, "-m", "mutan", *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    peak_megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{time.perf_counter() - start:.2f} s, CPU {usage.ru_utime + usage.ru_stime:.2f} s, {peak_megabytes:.0f} MB"


def measure_table(directory: Path, row_count: int) -> dict[str, str]:
    """The commands run first, because a child's peak memory counts its parent's at the fork."""
    photos, questions = write_table(directory, row_count)
    table = directory / "questions.csv"
    arguments = table, "--photos", directory
    results = {
        "mutan predict": measure_command("predict", *arguments, "--out", directory / "answers.csv"),
        "mutan eval": measure_command(
            "eval", *arguments, "--cache", directory, "--predictions", directory / "eval.csv"
        ),
    }
    vqa, records = mutan.load(), [{"image": x, "question": y} for x, y in zip(photos, questions, strict=True)]

    def ask_in_a_loop() -> None:
        encoded = {photo: vqa.see(photo) for photo in set(photos)}
        for photo, question in zip(photos, questions, strict=True):
            vqa.ask(encoded[photo], question)

    calls: dict[str, Callable[[], object]] = {
        "reading the rows": lambda: read_rows([table]),
        "see and ask in a loop": ask_in_a_loop,
        "ask_batch": lambda: vqa.ask_batch(photos, questions),
        "the pipeline call": lambda: vqa(records),
    }
    return results | {name: measure_call(function) for name, function in calls.items()}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200)
    with tempfile.TemporaryDirectory() as directory:
        for name, result in measure_table(Path(directory), parser.parse_args(arguments).rows).items():
            print(f"{name}: {result}")


if __name__ == "__main__":
    main()
