"""Inputs, timers and servers that the benchmarks share."""

import contextlib
import io
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
QUESTIONS = [
    "What is this?",
    "What color is the object on the left?",
    "How many people are in the picture?",
    "Was this photo taken outdoors?",
]


def create_jpeg(seed: int, size: tuple[int, int] = (640, 480)) -> bytes:
    """A crop of an example photo with sensor noise. Each seed gives a different file, which defeats caches."""
    rng = random.Random(seed)
    image = Image.open(rng.choice(sorted((ROOT / "demo/photos").glob("*.jpg"))))
    box = (rng.uniform(0, 60), rng.uniform(0, 60), image.width - rng.uniform(0, 60), image.height - rng.uniform(0, 60))
    noise = np.random.default_rng(seed).integers(0, 16, (size[1], size[0], 1), dtype=np.uint8)
    Image.fromarray(np.asarray(image.resize(size, box=box)) ^ noise).save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()


def measure_median_ms(function: Callable[[int], object], run_count: int, warmup_count: int = 2) -> float:
    """The median duration of `function(index)` in milliseconds, without the warm-up runs."""
    times = []
    for index in range(warmup_count + run_count):
        start = time.perf_counter()
        function(index)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[warmup_count:])


@contextlib.contextmanager
def run_server(*arguments: str) -> Iterator[tuple[str, int, Path]]:
    """Starts `python ARGUMENTS`, a Gradio app, on loopback. Yields its URL, process id and upload directory."""
    with tempfile.TemporaryDirectory() as directory:
        env = os.environ | {"PYTHONUNBUFFERED": "1", "GRADIO_TEMP_DIR": directory, "GRADIO_SERVER_NAME": "127.0.0.1"}
        with subprocess.Popen(
            [sys.executable, *arguments], cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True
        ) as app:
            try:
                url = next(line.split()[-1] for line in app.stdout or () if "local URL" in line)
                yield url, app.pid, Path(directory)
            finally:
                app.kill()
