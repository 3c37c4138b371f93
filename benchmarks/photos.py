"""Encodes the photos of an accuracy benchmark through the training feature cache."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import mutan
from mutan.training.data.feature_cache import FeatureCache


def iterate_cached_photos(
    vqa: mutan.VQA, photo_directory: Path, names: Sequence[str], cache_directory: Path
) -> Iterator[tuple[str, mutan.Photo]]:
    cache = FeatureCache(cache_directory, photo_directory, vqa.checkpoint.backbone, vqa.device, vqa.precision)
    cache.add_images(names)
    for name in names:
        yield name, vqa.create_photo(cache.read_features([name]), mutan.open_photo(photo_directory / name))
