"""Converts a NumPy array or a torch tensor of pixels to a PIL image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .errors import InputError

CHANNEL_COUNTS = (1, 3, 4)  # gray, RGB, RGBA
OVERSHOOT = 0.25  # the fraction of the range by which resampled floats may exceed it
MAX_STANDARDIZED_VALUE = 4  # pixels after mean and std normalization stay below this


def convert_array_to_image(array: Any, max_pixels: int) -> Image.Image:
    """`array` is (H, W), (H, W, C) or (C, H, W), optionally with a batch axis of length 1."""
    shape, is_tensor = tuple(array.shape), not isinstance(array, np.ndarray)
    if array.ndim == 4 and shape[0] == 1:
        array = array[0]
    if array.ndim == 2:
        array = array[..., None]
    # A shape such as (3, 50, 3) follows its library's convention.
    axes = [
        axis for axis in ((0, 2) if is_tensor else (2, 0)) if array.ndim == 3 and array.shape[axis] in CHANNEL_COUNTS
    ]
    if not axes or 0 in shape:
        raise InputError(f"A photo array must be (H, W), (H, W, C) or (C, H, W) with 1, 3 or 4 channels, got {shape}.")
    channel_axis = 2 if len(shape) == 2 else axes[0]
    if np.prod(shape) > max_pixels * array.shape[channel_axis]:
        raise InputError(f"This photo array is too large: {shape}. The limit is {max_pixels // 10**6} megapixels.")
    if is_tensor:
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)  # NumPy lacks bfloat16
    pixels = _convert_to_uint8(np.moveaxis(array, channel_axis, 2))
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _convert_to_uint8(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    return (values * np.float32(255 / _infer_white_level(values))).round().clip(0, 255).astype(np.uint8)


def _infer_white_level(values: NDArray[Any]) -> int:
    if values.dtype.kind not in "biuf":
        raise InputError(f"A photo array must hold real numbers, got dtype {values.dtype}.")
    minimum, maximum = float(values.min()), float(values.max())
    if values.dtype == np.uint16 and maximum > 255:
        return 65535
    if values.dtype.kind in "iu":
        if minimum >= 0 and maximum <= 255:
            return 255
    else:
        level = 255 if maximum > MAX_STANDARDIZED_VALUE else 1
        if -OVERSHOOT * level <= minimum and maximum <= (1 + OVERSHOOT) * level:
            return level
    raise InputError(
        f"A photo array must range from 0 to 255, or from 0 to 1 as floats, got {minimum:.3g} to {maximum:.3g}. "
        "Pass the pixels without normalization."
    )
