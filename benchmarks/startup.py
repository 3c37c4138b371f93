"""Time from launch to the first answer, on the command line and over HTTP, beside the imports that it cannot avoid."""

import argparse
import asyncio
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

from .common import QUESTIONS, ROOT, create_jpeg, run_server
from .load import AppClient

ASK_ARGUMENTS = ("-m", "mutan", "ask", "demo/photos/cat.jpg", QUESTIONS[0])
IMPORT_TORCH, IMPORT_GRADIO = "import torch", "import torch, gradio"


def measure_process_seconds(*arguments: str, **environment: str) -> float:
    start = time.perf_counter()
    subprocess.check_output([sys.executable, *arguments], cwd=ROOT, env=os.environ | environment)
    return time.perf_counter() - start


async def measure_server_seconds() -> float:
    content, start = create_jpeg(0), time.perf_counter()
    with run_server("app.py") as (url, _, _):
        async with AppClient(url) as client:
            await client.call_queued("ask", await client.upload_file(content), QUESTIONS[0])
            return time.perf_counter() - start


def measure_round() -> dict[tuple[str, str], float]:
    """The keys are the name of a measurement and its baseline."""
    with tempfile.TemporaryDirectory() as empty_cache:
        first_start_seconds = measure_process_seconds(*ASK_ARGUMENTS, HF_ASSETS_CACHE=empty_cache)
    return {
        (IMPORT_TORCH, IMPORT_TORCH): measure_process_seconds("-c", IMPORT_TORCH),
        ("`mutan ask`", IMPORT_TORCH): measure_process_seconds(*ASK_ARGUMENTS),
        ("`mutan ask` without a cached int8 graph", IMPORT_TORCH): first_start_seconds,
        (IMPORT_GRADIO, IMPORT_GRADIO): measure_process_seconds("-c", IMPORT_GRADIO),
        ("`python app.py` to its first answer", IMPORT_GRADIO): asyncio.run(measure_server_seconds()),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    round_count = parser.parse_args(arguments).rounds
    for package in ("mutan", "demo"):
        compileall.compile_dir(ROOT / package, quiet=1)  # as pip does
    rounds = [measure_round() for _ in range(round_count)]
    medians = {key: statistics.median(durations[key] for durations in rounds) for key in rounds[0]}
    for (name, baseline), seconds in medians.items():
        ratio = f", {seconds / medians[baseline, baseline]:.2f} × `{baseline}`" if name != baseline else ""
        print(f"{name}: {seconds:.2f} s{ratio}")


if __name__ == "__main__":
    main()
