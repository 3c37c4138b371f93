"""Batched crops and composites on the device.

A box is (x scale, y scale, x center, y center) in the units of `grid_sample`, where the image spans -1 to 1.
A negative x scale mirrors the crop. Axis 0 is horizontal and axis 1 is vertical.
"""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms import RandomResizedCrop

from ...preprocessing import normalize_pixels

CROP_AREA_RANGE = (0.35, 1.0)
CROP_ASPECT_RANGE = (1 / 1.4, 1.4)
VERTICAL_FRACTION = 0.2  # of images, which are split into top and bottom instead of left and right
BOX_JITTER = 0.02
INTENSITY_JITTER = 0.07


def sample_crop_boxes(count: int, size: int) -> Tensor:
    """(count, 4) random boxes in an image of `size` × `size` pixels."""
    image = torch.empty(1, size, size)
    crops = [RandomResizedCrop.get_params(image, CROP_AREA_RANGE, CROP_ASPECT_RANGE) for _ in range(count)]
    top, left, height, width = torch.tensor(crops).T / size
    return torch.stack([width, height, 2 * left + width - 1, 2 * top + height - 1], 1)


def sample_axes(count: int, device: torch.device) -> Tensor:
    """The axis along which each image is split into halves."""
    return (torch.rand(count, device=device) < VERTICAL_FRACTION).long()


def create_part_boxes(axes: Tensor) -> Tensor:
    """(images, 3, 4): the first half along each image's axis, the second half, and the uncropped image."""
    along_axis = F.one_hot(axes, 2)[:, None] / 2
    offsets = torch.cat([-along_axis, along_axis, 0 * along_axis], 1)
    return torch.cat([1 - offsets.abs(), offsets], 2)


def mirror_boxes(boxes: Tensor, is_mirrored: Tensor) -> Tensor:
    return torch.cat([boxes[..., :1].where(~is_mirrored[..., None], -boxes[..., :1]), boxes[..., 1:]], -1)


def jitter_boxes(boxes: Tensor) -> Tensor:
    return boxes + BOX_JITTER * boxes[:, :2].repeat(1, 2) * torch.randn_like(boxes)


def jitter_intensity(pixels: Tensor) -> Tensor:
    """Random brightness and contrast for each normalized image."""
    shift, gain = INTENSITY_JITTER * torch.randn(2, len(pixels), 1, 1, 1, device=pixels.device)
    return torch.addcmul(shift, pixels, 1 + gain)


def crop_images(images: Tensor, boxes: Tensor, size: int) -> Tensor:
    """Normalized pixels (images, 3, size, size) of one box in each uint8 image."""
    steps = (2 * torch.arange(size, device=boxes.device) + 1) / size - 1
    x, y = (boxes[:, axis, None] * steps + boxes[:, axis + 2, None] for axis in (0, 1))
    grid = torch.stack(torch.broadcast_tensors(x[:, None], y[:, :, None]), -1)
    return normalize_pixels(F.grid_sample(images.float(), grid, "bicubic", "border", False).clamp_(0, 255))


def compose_images(images: Tensor, boxes: Tensor, axes: Tensor, size: int) -> Tensor:
    """Puts the two crops given by `images` (n, 2, 3, height, width) and `boxes` (n, 2, 4) side by side along `axes`."""
    scales, centers = boxes.chunk(2, -1)
    extension = scales * F.one_hot(axes, 2)[:, None]  # doubles a box along the axis, toward the other crop
    boxes = torch.cat([scales + extension, centers + torch.stack([extension[:, 0], -extension[:, 1]], 1)], -1)
    first, second = (crop_images(images[:, part], boxes[:, part], size) for part in (0, 1))
    is_first = torch.arange(size, device=axes.device) < size // 2
    return first.where(is_first.where(axes.view(-1, 1, 1, 1) == 0, is_first[:, None]), second)
