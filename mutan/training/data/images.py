"""Reading the images of a training directory."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from ...errors import InputError
from ...image import find_photos, open_photo
from ...preprocessing import resize_image


def list_image_names(directory: Path) -> list[str]:
    return [file.relative_to(directory).as_posix() for file in find_photos(directory)]


def load_image(path: Path) -> Image.Image:
    """`open_photo`, with `path` in its error messages."""
    try:
        return open_photo(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def hash_image(path: Path) -> str:
    """The first 128 bits of the file's SHA-256, in hexadecimal."""
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error


def get_worker_count(device: torch.device) -> int:
    """DataLoader processes. Without a GPU, the model already uses every core."""
    return min(8, os.cpu_count() or 1) if device.type == "cuda" else 0


def iterate_image_batches(
    directory: Path, names: Sequence[str], size: int, batch_size: int, device: torch.device
) -> Iterator[tuple[list[str], Tensor]]:
    """Batches of names and uint8 pixels (images, 3, size, size) on `device`. It reports and skips unreadable files."""
    dataset = _ResizedImages(directory, names, size)
    for batch_names, pixels in DataLoader(dataset, batch_size, num_workers=get_worker_count(device)):
        if readable := [index for index, name in enumerate(batch_names) if name]:
            yield [batch_names[index] for index in readable], pixels.to(device)[readable]


class _ResizedImages(Dataset[tuple[str, Tensor]]):
    def __init__(self, directory: Path, names: Sequence[str], size: int) -> None:
        self.directory, self.names, self.shape = directory, names, (size, size)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> tuple[str, Tensor]:
        """The name is empty for an unreadable file."""
        try:
            return self.names[index], resize_image(load_image(self.directory / self.names[index]), self.shape)
        except InputError as error:
            tqdm.write(f"Skipped {error}")
            return "", torch.zeros(3, *self.shape, dtype=torch.uint8)
