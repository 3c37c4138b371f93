"""int8 calibration and export, checked against the fp32 trunk on any CPU."""

import pytest
import torch

import mutan
from mutan.backbone import load_resnet
from mutan.preprocessing import preprocess_image
from mutan.runtime import int8
from tests.support.paths import PHOTOS

CALIBRATION_IMAGE_COUNT = 3
MAX_RELATIVE_ERROR = 0.3


@pytest.fixture(scope="module")
def spec(vqa):
    return vqa.checkpoint.backbone


@pytest.fixture(scope="module")
def trunk(spec):
    return load_resnet(spec.config, spec.delta)[0]


@pytest.fixture(scope="module")
def pixels(spec):
    paths = sorted(PHOTOS.glob("*.jpg"))[: CALIBRATION_IMAGE_COUNT + 2]
    return torch.stack([preprocess_image(mutan.open_photo(path), (288, 288)) for path in paths])


@pytest.fixture(scope="module")
def tables(trunk, pixels):
    return int8.calibrate_trunk(trunk, pixels[:CALIBRATION_IMAGE_COUNT])


@pytest.fixture(scope="module")
def measure_error(trunk, pixels):
    """A function from tables to the relative error of the int8 activations on held-out images."""
    held_out = pixels[CALIBRATION_IMAGE_COUNT:]
    expected = trunk(held_out)

    def compute_relative_error(tables):
        actual = int8.create_session(int8.export_trunk(trunk, tables))(held_out)
        return (actual - expected).norm() / expected.norm()

    return compute_relative_error


def test_calibrated_trunk_approximates_fp32_and_bias_shifts_reduce_the_error(tables, measure_error):
    error = measure_error(tables)
    assert error < MAX_RELATIVE_ERROR
    assert error < 0.8 * measure_error(tables._replace(shifts=torch.zeros_like(tables.shifts)))


def test_shipped_tables_match_the_shipped_resnet(spec, measure_error):
    assert measure_error(spec.int8_tables) < MAX_RELATIVE_ERROR


def test_ranges_of_one_image_are_its_extremes(trunk, pixels):
    image = pixels[:1]
    ranges = int8.calibrate_trunk(trunk, image).ranges
    assert ranges[0].tolist() == pytest.approx([image.min().item(), image.max().item()], rel=1e-3)
    assert ranges[-1].tolist() == pytest.approx([0, trunk(image).max().item()], rel=1e-3)


@pytest.mark.parametrize("field", ["ranges", "shifts"])
def test_tables_of_another_architecture_are_rejected(trunk, tables, field):
    truncated = getattr(tables, field)[:-1]
    with pytest.raises(mutan.WeightsError, match=rf"int8\.{field} .* got .*\b{len(truncated)}\b"):
        int8.export_trunk(trunk, tables._replace(**{field: truncated}))
