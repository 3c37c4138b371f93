import numpy as np
import pytest
import torch

import mutan

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
TENSOR = torch.tensor(PIXELS).permute(2, 0, 1)


@pytest.mark.parametrize(
    "source",
    [
        PIXELS,
        PIXELS[None],
        PIXELS.transpose(2, 0, 1),
        PIXELS.astype(np.int64),
        PIXELS.astype(np.uint16) * 257,
        PIXELS.astype(np.float32),
        PIXELS / 255,
        np.dstack([PIXELS, np.full((5, 7), 255, np.uint8)]),
        TENSOR,
        TENSOR.permute(1, 2, 0),
        TENSOR.bfloat16(),
        (TENSOR[None] / 255).requires_grad_(),
    ],
)
def test_layouts_and_dtypes_give_the_same_pixels(source):
    assert np.array_equal(mutan.open_photo(source), PIXELS)


@pytest.mark.parametrize("source", [PIXELS[:3, :, 0], PIXELS[:3, :, :1], TENSOR[0, :3], TENSOR[:1, :3]])
def test_one_channel_is_gray(source):
    assert np.array_equal(mutan.open_photo(source), PIXELS[:3, :, [0, 0, 0]])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((2, 5, 7, 3)), r"got \(2, 5, 7, 3\)"),
        (np.zeros((5, 7, 9)), "1, 3 or 4 channels"),
        (np.zeros((0, 7, 3)), r"got \(0, 7, 3\)"),
        (torch.zeros(5), r"got \(5,\)"),
        ((TENSOR / 255 - 0.45) / 0.22, "without normalization"),
        (PIXELS / 127.5 - 1, "without normalization"),
        (np.full((5, 7), np.nan), "got nan"),
        (np.full((5, 7), "a"), "got dtype"),
        (np.broadcast_to(0.5, (20_000, 20_000, 3)), "120 megapixels"),
    ],
)
def test_unusable_array_is_rejected_with_the_cause(source, message):
    with pytest.raises(mutan.InputError, match=message):
        mutan.open_photo(source)
