"""The views by which the adapter recognizes an image, also after it was cropped."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import torch
from PIL import Image
from tqdm import tqdm

from ...features import Features
from ..data.feature_cache import FeatureCache
from ..data.images import load_image

MAX_CROP_COUNT = 240  # in one run; each costs a pass of the ResNet
CROP_FRACTION = 0.7  # of each side
CROP_POSITIONS = [(0.5, 0.5), (0, 0), (1, 1), (1, 0), (0, 1)]  # the center, which helps most, then the corners


def iterate_views(cache: FeatureCache, names: Sequence[str], typed_count: int) -> Iterator[Features]:
    """For each image, its features and then those of its crops. Only the first `typed_count` get the corners."""
    priorities = [*range(typed_count)] * len(CROP_POSITIONS) + [*range(typed_count, len(names))]
    crop_counts = Counter(priorities[:MAX_CROP_COUNT])
    for index, name in enumerate(tqdm(names, "Storing photos", unit="photo", delay=2)):
        views = [cache.read_features([name])]
        if positions := CROP_POSITIONS[: crop_counts[index]]:
            image = load_image(cache.photo_directory / name)
            views += [cache.backbone.encode_images(_crop_image(image, *position)) for position in positions]
        yield Features._make(map(torch.cat, zip(*views, strict=True)))


def _crop_image(image: Image.Image, x: float, y: float) -> Image.Image:
    width, height = (math.ceil(CROP_FRACTION * side) for side in image.size)
    left, top = int(x * (image.width - width)), int(y * (image.height - height))
    return image.crop((left, top, left + width, top + height))
