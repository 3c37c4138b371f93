"""Latency from a file to an answer, beside the peers. Run it on an idle machine."""

import argparse
import io
import statistics
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image

import mutan

from .common import QUESTIONS, create_jpeg, measure_median_ms
from .peers import PEER_FACTORIES, Blip, list_peer_dtypes

NEW_PHOTO, FOLLOW_UP = "New 640×480 photo", "Follow-up"
BATCH = f"Batch with {len(QUESTIONS)} questions a photo, for each photo"
CPU_BATCH_SIZES, GPU_BATCH_SIZES = (16, 4), (512, 32)  # photos in one call: to `ask_batch`, and to BLIP


class Workload(NamedTuple):
    function: Callable[[int], object]  # takes the index of the run
    run_count: int  # in each round
    warmup_count: int = 2
    item_count: int = 1  # the duration is divided by it

    def measure_ms(self) -> float:
        return measure_median_ms(self.function, self.run_count, self.warmup_count) / self.item_count


def create_workload(ask: Callable[[Any, str], object], photos: Sequence[object], run_count: int) -> Workload:
    return Workload(lambda index: ask(photos[index % len(photos)], QUESTIONS[index % len(QUESTIONS)]), run_count)


def create_batch_workload(ask_batch: Callable[[list[Path]], object], paths: list[Path]) -> Workload:
    """The median over rounds discards the first, cold run."""
    return Workload(lambda _: ask_batch(paths), run_count=1, warmup_count=0, item_count=len(paths))


def create_mutan_workloads(vqa: "mutan.VQA", photos: Sequence[bytes], paths: list[Path]) -> dict[str, Workload]:
    """On CUDA, this enables the graphs of `vqa` and adds workloads without them."""

    def create_main_workloads(vqa: "mutan.VQA") -> dict[str, Workload]:
        def ask_batch(paths: list[Path]) -> object:
            return vqa.ask_batch([path for path in paths for _ in QUESTIONS], QUESTIONS * len(paths))

        return {
            NEW_PHOTO: create_workload(vqa.ask, photos, 12),
            FOLLOW_UP: create_workload(vqa.ask, [vqa.see(photos[0])], 60),
            BATCH: create_batch_workload(ask_batch, paths),
        }

    def attribute(question: str) -> "mutan.Attribution":
        vqa.answerer.attributor.compute_prior_z.cache_clear()
        return vqa.attribute(encoded, question)

    encoded, large = vqa.see(photos[0]), create_jpeg(0, (4000, 3000))
    workloads = create_main_workloads(vqa) | {
        "Pillow's decode of the 640×480 photo": Workload(lambda index: decode_draft(photos[index]), 12),
        "New 12 MP photo": create_workload(vqa.ask, [large], 4),
        "Pillow's draft decode of the 12 MP photo": Workload(lambda _: decode_draft(large), 4),
        "Follow-up of 40 words": Workload(lambda _: vqa.ask(encoded, "is it red or blue " * 8), 12),
        "Follow-up with two typos": Workload(lambda _: vqa.ask(encoded, "what colr is the umbrela"), 12),
        "Follow-up on a relation": Workload(lambda _: vqa.ask(encoded, "Is the cup to the left of the plate?"), 12),
        "100 questions in one list": Workload(lambda _: vqa.ask(encoded, QUESTIONS * 25), 3),
        "`attribute` with one map": Workload(lambda index: attribute(QUESTIONS[index]).compute_map(), 2),
        "`attribute` with every rank's map": Workload(lambda index: attribute(QUESTIONS[index]).evidence_maps, 2),
    }
    if vqa.device.type == "cuda":
        eager = mutan.load(device=vqa.device)
        eager.engine.image_graph = eager.engine.question_graph = None
        vqa.enable_cuda_graphs()
        workloads |= {f"{name}, without CUDA graphs": value for name, value in create_main_workloads(eager).items()}
    return workloads


def create_peer_workloads(
    name: str, device: torch.device, photos: Sequence[bytes], paths: list[Path]
) -> Iterator[tuple[str, Workload]]:
    for dtype in list_peer_dtypes(name, device):
        peer, label = PEER_FACTORIES[name](device, dtype), f"{name} in {dtype}"
        yield label, create_workload(peer, photos, len(QUESTIONS))._replace(warmup_count=1)
        if isinstance(peer, Blip):
            yield f"{label}, batched, for each photo", create_batch_workload(partial(ask_blip_batch, peer), paths)


def ask_blip_batch(blip: Blip, paths: list[Path]) -> list[str]:
    return blip.answer_batch([path.read_bytes() for path in paths], QUESTIONS)


def write_photos(directory: Path, count: int) -> list[Path]:
    paths = [directory / f"{seed}.jpg" for seed in range(count)]
    for seed, path in enumerate(paths):
        path.write_bytes(create_jpeg(seed))
    return paths


def decode_draft(content: bytes) -> None:
    image = Image.open(io.BytesIO(content))
    image.draft("RGB", (288, 288))
    image.load()


def measure_interleaved(workloads: Mapping[str, Workload], round_count: int) -> dict[str, float]:
    """The median over rounds of each workload's median in ms. Interleaving spreads any drift over all workloads."""
    rounds = [{name: workload.measure_ms() for name, workload in workloads.items()} for _ in range(round_count)]
    return {name: statistics.median(durations[name] for durations in rounds) for name in workloads}


def format_ratios(duration: float, durations: Mapping[str, float], is_batched: bool) -> str:
    if is_batched:
        return f", {duration / durations[BATCH]:.1f} × `ask_batch`"
    return f", {duration / durations[NEW_PHOTO]:.1f} × a new photo, {duration / durations[FOLLOW_UP]:.0f} × a follow-up"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="default: CUDA, else MPS, else the CPU")
    parser.add_argument("--peers", nargs="*", choices=PEER_FACTORIES, default=list(PEER_FACTORIES))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args(arguments)

    vqa, photos = mutan.load(device=options.device), [create_jpeg(seed) for seed in range(14)]
    device_name = torch.cuda.get_device_name(vqa.device) if vqa.device.type == "cuda" else vqa.device
    print(f"{device_name}, torch {torch.__version__}, {torch.get_num_threads()} threads, ResNet in {vqa.precision}")
    photo_count, blip_photo_count = CPU_BATCH_SIZES if vqa.device.type == "cpu" else GPU_BATCH_SIZES
    with tempfile.TemporaryDirectory() as directory:
        paths, peer_workloads = write_photos(Path(directory), photo_count), dict[str, Workload]()
        for name in options.peers:
            peer_workloads.update(create_peer_workloads(name, vqa.device, photos, paths[:blip_photo_count]))
        durations = measure_interleaved(create_mutan_workloads(vqa, photos, paths) | peer_workloads, options.rounds)
    for name, duration in durations.items():
        ratios = format_ratios(duration, durations, "batched" in name) if name in peer_workloads else ""
        print(f"{name}: {duration:.2f} ms{ratios}")


if __name__ == "__main__":
    main()
