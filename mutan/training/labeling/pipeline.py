"""`mutan label`: writes the teacher's soft answers to fitting questions for a directory of images."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from ...checkpoint import Checkpoint
from ...preprocessing import normalize_pixels
from ..data.feature_cache import GPU_BATCH_SIZE, FeatureCache
from ..data.images import hash_image, iterate_image_batches, list_image_names
from ..data.records import Row
from .label_file import HASH_KEY, append_records, prepare_label_file
from .pseudo_labeler import PseudoLabeler
from .teacher import IMAGE_SIZE, REPO


def label_directory(
    checkpoint: Checkpoint,
    bank: Sequence[Row],
    cache: FeatureCache,
    output_file: Path,
    questions_per_image: int,
    shard: tuple[int, int],
    seed: int,
) -> None:
    """Appends rows to `output_file` for those images of shard (index, count) that it has no current rows for."""
    directory, device = cache.photo_directory, cache.device
    names = [name for name in list_image_names(directory) if _hash_name(name) % shard[1] == shard[0]]
    hashes = {name: hash_image(directory / name) for name in names if os.access(directory / name, os.R_OK)}
    labeled = prepare_label_file(output_file, hashes).intersection(names)
    # A pseudo-random order makes the output of an interrupted run an unbiased sample.
    if not (pending := sorted(set(names) - labeled, key=lambda name: _hash_name(name[::-1]))):
        return
    labeler = PseudoLabeler(checkpoint, bank, device)
    batch_size, source = 1 if device.type == "cpu" else GPU_BATCH_SIZE, REPO.split("/")[1]
    with tqdm(desc="Labeling", initial=len(labeled), total=len(names), unit="photo", mininterval=1) as progress:
        for batch_names, pixels in iterate_image_batches(directory, pending, IMAGE_SIZE, batch_size, device):
            torch.manual_seed(_hash_name(f"{seed} {batch_names[0]}"))
            cache.add_images(batch_names)
            content = labeler.sampler.estimate_content(cache.read_features(batch_names))
            query_ids = labeler.sampler.sample_questions(content, questions_per_image)
            answers, _ = labeler.label_images(normalize_pixels(pixels), query_ids)
            for index, name in enumerate(batch_names):
                records = {}
                for query_id, scores in zip(query_ids[index].tolist(), answers.get_scores(index), strict=True):
                    if rounded := {answer: round(p, 3) for answer, p in scores.items() if p >= 0.001}:
                        question = labeler.queries[query_id].question
                        record = {"image": name, "question": question, "scores": rounded, "source": source}
                        records[question] = record | {HASH_KEY: hashes[name]}
                append_records(output_file, records.values())
            progress.update(len(batch_names))


def _hash_name(name: str) -> int:
    return zlib.crc32(os.fsencode(name))
