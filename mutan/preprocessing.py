"""From a decoded image to the input tensor of the ResNet or the teacher."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

CLIP_MEAN, CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


def preprocess_image(image: Image.Image, shape: tuple[int, int]) -> Tensor:
    """The uncropped image as normalized floats (3, *shape)."""
    return normalize_pixels(resize_image(image, shape))


def resize_image(image: Image.Image, shape: tuple[int, int]) -> Tensor:
    """The uncropped image as uint8 (3, *shape). The filter is Pillow's bicubic one, five times as fast."""
    return F.interpolate(_convert_to_tensor(image), shape, mode="bicubic", antialias=True)[0].contiguous()


def resize_image_on_device(image: Image.Image, shape: tuple[int, int], device: torch.device) -> Tensor:
    """`resize_image` in fp32, since CUDA has no uint8 kernel. Like that kernel, it clips and rounds after each axis."""
    pixels = _convert_to_tensor(image).to(device).to(torch.float32, memory_format=torch.contiguous_format)
    for pass_shape in ((image.height, shape[1]), shape):
        pixels = F.interpolate(pixels, pass_shape, mode="bicubic", antialias=True).clamp_(0, 255).round_()
    return pixels[0]


def apply_by_shape(
    function: Callable[[list[Tensor]], Sequence[Tensor]], images: Sequence[Tensor]
) -> list[tuple[Tensor, ...]]:
    """Calls `function` on each group of `images` of one shape, and returns each image's row (1, ...) of its outputs."""
    groups: defaultdict[torch.Size, list[Tensor]] = defaultdict(list)
    for image in images:
        groups[image.shape].append(image)
    rows = {shape: zip(*(x.split(1) for x in function(group)), strict=True) for shape, group in groups.items()}
    return [next(rows[image.shape]) for image in images]


def is_single_color(image: Image.Image) -> bool:
    """Whether the image is one color apart from noise. Nearly every photo fails the first test, on 64 pixels."""
    samples = ((8, Image.Resampling.NEAREST, 64), (32, Image.Resampling.BOX, 6))  # side, filter, largest range
    return all(
        np.ptp(np.asarray(image.resize((side, side), method)), (0, 1)).max() <= limit for side, method, limit in samples
    )


def normalize_pixels(pixels: Tensor) -> Tensor:
    """Maps (..., 3, height, width) values from 0 to 255 to the range that CLIP and BLIP expect."""
    mean, std = _get_channel_statistics(pixels.device)
    return (pixels - mean).div_(std)


def _convert_to_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)[None]


@cache
def _get_channel_statistics(device: torch.device) -> Tensor:
    return 255 * torch.tensor([CLIP_MEAN, CLIP_STD], device=device).view(2, 3, 1, 1)
