"""Inference on a GPU. Each test is skipped without its device."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

import mutan
from mutan.backbone import BackboneConfig
from mutan.preprocessing import resize_image, resize_image_on_device
from tests.support.paths import CAT, COFFEE, PHOTOS

QUESTIONS = ["Color?", "What is this?", "Is there a cat on the left of the photo?", "is the cat's eye green " * 8]

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
requires_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS device")
CUDA_FIXTURES = [pytest.param(name, marks=requires_cuda) for name in ("cuda_vqa", "eager_vqa")]


@pytest.fixture(scope="module")
def cpu_vqa():
    return mutan.load(device="cpu", precision="fp32")


def load_graphed_vqa():
    vqa = mutan.load(device="cuda")
    vqa.enable_cuda_graphs()
    return vqa


@pytest.fixture(scope="module")
def cuda_vqa():
    return load_graphed_vqa()


@pytest.fixture(scope="module")
def eager_vqa():
    vqa = mutan.load(device="cuda")
    vqa.engine.image_graph = vqa.engine.question_graph = None
    return vqa


@pytest.fixture(scope="module")
def mps_vqa():
    return mutan.load(device="mps")


def assert_same_terms(actual, expected, tolerance):
    assert actual.explain(expected.text).ranks == pytest.approx(expected.ranks, abs=tolerance)
    assert np.abs(actual.attention_by_rank - expected.attention_by_rank).max() < tolerance


@pytest.mark.parametrize("fixture_name", [*CUDA_FIXTURES, pytest.param("mps_vqa", marks=requires_mps)])
def test_gpu_matches_cpu(fixture_name, cpu_vqa, request):
    gpu_vqa = request.getfixturevalue(fixture_name)
    for path in (CAT, COFFEE):
        for actual, expected in zip(gpu_vqa.ask(path, QUESTIONS), cpu_vqa.ask(path, QUESTIONS), strict=True):
            assert_same_terms(actual, expected, 0.1)
            (first, p), (second, q), *_ = actual.top
            difference = actual.explain(first, versus=second)
            assert sum(difference.ranks) + difference.bias == pytest.approx(np.log(p / q), abs=1e-4)


@pytest.mark.parametrize("fixture_name", CUDA_FIXTURES)
@pytest.mark.parametrize("ranks", [None, [0, 3], []])
def test_cuda_questions_match_cpu_at_fp32_precision(fixture_name, cpu_vqa, ranks, request):
    """TF32 would differ by about 1e-3. The blank photo excludes the fp16 ResNet from the comparison."""
    cuda_vqa = request.getfixturevalue(fixture_name)
    expected = cpu_vqa.ask(cpu_vqa.blank, QUESTIONS, ranks)
    individual = [cuda_vqa.ask(cuda_vqa.blank, question, ranks) for question in QUESTIONS]
    batched = cuda_vqa.ask(cuda_vqa.blank, (QUESTIONS * 17)[:-1], ranks)
    for actual, reference in zip(individual + batched, (expected * 18)[:-1], strict=True):
        assert_same_terms(actual, reference, 5e-5)


@pytest.mark.parametrize("fixture_name", CUDA_FIXTURES)
def test_cuda_attribution_matches_cpu(fixture_name, cpu_vqa, request):
    models = request.getfixturevalue(fixture_name), cpu_vqa
    actual, expected = (model.attribute(CAT, QUESTIONS[0], "cat", "dog", range(1, model.rank)) for model in models)
    assert actual.prior == pytest.approx(expected.prior, abs=1e-3)
    assert actual.evidence_maps.sum((1, 2)) == pytest.approx(actual.evidence, abs=1e-3)
    assert actual.evidence_maps == pytest.approx(expected.evidence_maps, abs=0.1)


@pytest.mark.parametrize("fixture_name", CUDA_FIXTURES)
def test_other_photos_in_a_cuda_batch_do_not_change_an_answer(fixture_name, request):
    cuda_vqa, others = request.getfixturevalue(fixture_name), [Image.open(COFFEE).rotate(angle) for angle in range(40)]
    [alone] = cuda_vqa.ask_batch([CAT], QUESTIONS[1])
    assert_same_terms(alone, cuda_vqa.ask(CAT, QUESTIONS[1]), 0.1)
    for other_count in (1, 31, 40):
        assert_same_terms(cuda_vqa.ask_batch([*others[:other_count], CAT], QUESTIONS[1])[-1], alone, 1e-4)


@requires_cuda
def test_capture_ignores_and_restores_the_callers_precision_settings(cuda_vqa):
    vqa, gru_precision = load_graphed_vqa(), torch.backends.cudnn.rnn.fp32_precision
    torch.set_float32_matmul_precision("high")
    try:
        with torch.autocast("cuda"):
            actual = vqa.ask(CAT, QUESTIONS)
        assert torch.backends.cuda.matmul.allow_tf32 and torch.backends.cudnn.rnn.fp32_precision == gru_precision
    finally:
        torch.set_float32_matmul_precision("highest")
    assert actual == cuda_vqa.ask(CAT, QUESTIONS)


@requires_cuda
def test_later_calls_do_not_overwrite_a_photo_or_an_answer(cuda_vqa):
    photo = cuda_vqa.see(CAT)
    answer = cuda_vqa.ask(photo, QUESTIONS[1])
    explanation = answer.explain("dog")
    assert cuda_vqa.ask(COFFEE, QUESTIONS[1]) != answer
    assert answer.explain("dog") == explanation
    assert cuda_vqa.ask(photo, QUESTIONS[1]) == answer


@requires_cuda
def test_concurrent_captures_and_replays_match_serial_calls(cuda_vqa):
    requests = [(path, question) for path in sorted(PHOTOS.glob("*.jpg")) for question in QUESTIONS]
    expected = [cuda_vqa.ask(*request) for request in requests]
    uncaptured_vqa = load_graphed_vqa()
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(uncaptured_vqa.ask, *zip(*requests * 5, strict=True))) == expected * 5
    del uncaptured_vqa
    gc.collect()
    assert [cuda_vqa.ask(*request) for request in requests] == expected


@requires_cuda
def test_forkable_backbone_matches_the_image_graph(cuda_vqa, cpu_vqa):
    features = cpu_vqa.create_backbone("cuda").encode_images(mutan.open_photo(CAT))
    actual = cpu_vqa.ask(cpu_vqa.create_photo(features, mutan.open_photo(CAT)), QUESTIONS[1])
    assert_same_terms(actual, cuda_vqa.ask(CAT, QUESTIONS[1]), 0.1)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_cuda)])
@pytest.mark.parametrize("shape", [(480, 640), (288, 288), (1, 1), (30, 50), (1, 8192), (8192, 3), (959, 8192)])
def test_device_resize_matches_the_uint8_kernel(device, shape):
    """Binary noise maximizes the overshoot that the uint8 kernel clips between its two passes."""
    image = Image.fromarray(255 * np.random.default_rng(0).integers(0, 2, (*shape, 3), dtype=np.uint8))
    input_shape = BackboneConfig(elongated_input=True).select_input_shape(image)
    actual = resize_image_on_device(image, input_shape, torch.device(device))
    difference = actual.cpu() - resize_image(image, input_shape)
    assert difference.abs().max() <= 2
