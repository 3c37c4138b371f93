"""Labels saved batch by batch, so that a resumed run does not repeat the teacher's work."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor
from tqdm import tqdm

from ...errors import InputError
from ...storage import write_atomically
from ..config import RunConfig
from ..data.images import iterate_image_batches

SOURCE_SIZE = 352  # of the images from which views are cropped

Columns = dict[str, Tensor]  # the first axis of each tensor is the image


def label_in_shards(
    label_batch: Callable[[Tensor], Columns],
    image_names: Sequence[str],
    batch_size: int,
    shard_directory: Path,
    config: RunConfig,
    device: torch.device,
) -> Iterator[tuple[Tensor, Columns]]:
    """Yields each batch of uint8 images with its labels. Unreadable files are skipped."""
    batches = iterate_image_batches(config.photo_directory, image_names, SOURCE_SIZE, batch_size, device)
    image_count = 0
    with tqdm(desc="Labeling", total=len(image_names), unit="photo", mininterval=1) as progress:
        for _, images in batches:
            torch.manual_seed(config.seed * 2**32 + image_count)
            checksum = zlib.crc32(images[..., ::8, ::8].cpu().numpy().tobytes())  # detects a replaced image
            shard_file = shard_directory / f"labels-{image_count}-{checksum:08x}.safetensors"
            yield images, load_or_compute(shard_file, partial(label_batch, images), device)
            image_count += len(images)
            progress.update(len(images))
    if not image_count:
        raise InputError(f"--photos {config.photo_directory} has no readable photo to train on.")


def concatenate_shards(shards: Iterator[Columns], max_image_count: int) -> Columns:
    """Copies into preallocated tensors, because `torch.cat` would need twice the memory."""
    columns: Columns = {}
    start = 0
    for shard in shards:
        for name, tensor in shard.items():
            if name not in columns:
                columns[name] = tensor.new_empty(max_image_count, *tensor.shape[1:])
            columns[name][start : start + len(tensor)] = tensor
        start += len(tensor)
    return {name: column[:start] for name, column in columns.items()}


def load_or_compute(file: Path, compute: Callable[[], Columns], device: torch.device) -> Columns:
    if file.exists():
        return load_file(file, str(device))
    tensors = compute()
    write_atomically(file, save({name: tensor.contiguous() for name, tensor in tensors.items()}))
    return tensors
