from dataclasses import replace

import pytest
import timm
import torch
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional as F
from torch.testing import assert_close

import mutan
from mutan import backbone
from mutan.backbone import Backbone, BackboneConfig, BackboneSpec, load_resnet, resolve_precision
from mutan.backbone_delta import quantize_delta
from mutan.features import Features
from mutan.hub import download_file
from mutan.preprocessing import preprocess_image
from mutan.runtime import int8
from mutan.training.distillation.tunable_backbone import TunableBackbone
from tests.support.paths import CAT

IMAGE = mutan.open_photo(CAT)
PIXELS = preprocess_image(IMAGE, (288, 288))[None]


def assert_similar(features, activations, embedding, min_similarity):
    assert F.cosine_similarity(features.regions.square().flatten(1), activations.flatten(1)) > min_similarity
    assert F.cosine_similarity(features.global_embedding, embedding) > min_similarity


@pytest.mark.parametrize(("size", "shape"), [((400, 300), (288, 288)), ((800, 300), (192, 416))])
def test_the_base_resnet_agrees_with_timm(size, shape):
    config, image = BackboneConfig(elongated_input=True), IMAGE.resize(size)
    resnet = timm.create_model(config.architecture).eval().requires_grad_(False)
    resnet.load_state_dict(load_file(download_file(config.repo, "model.safetensors", config.revision)))
    maps = resnet.forward_features(preprocess_image(image, shape)[None])
    features = Backbone(BackboneSpec(config), "cpu", "fp32").encode_images(image)
    rows, columns = (((torch.arange(9) + 0.5) * count / 9).long() for count in maps.shape[2:])
    assert_close(features.regions.square(), maps[..., rows[:, None], columns].flatten(2).mT, rtol=0, atol=1e-3)
    assert_close(features.global_embedding, resnet.forward_head(maps), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((640, 480), (288, 288)),
        ((1080, 1920), (288, 288)),
        ((1200, 630), (192, 416)),
        ((1179, 2556), (416, 192)),
        ((8192, 1), (192, 416)),
    ],
)
def test_only_an_elongated_image_gets_an_elongated_input(vqa, size, expected):
    image = Image.new("L", size)
    assert vqa.backbone.config.select_input_shape(image) == expected
    assert BackboneConfig().select_input_shape(image) == (288, 288)


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_images_of_different_shapes_keep_their_order_and_features(vqa, precision):
    resnet, wide = vqa.create_backbone("cpu", precision), IMAGE.resize((600, 200))
    images = [wide, IMAGE, wide.transpose(Image.Transpose.TRANSPOSE), wide.rotate(180)]
    features = resnet.encode_images(*images)
    assert features.regions.shape == (4, 81, 2048)
    for index, image in enumerate(images):
        regions, embedding = resnet.encode_images(image)
        assert_similar(Features._make(x[index, None] for x in features), regions.square(), embedding, 0.9999)


def test_another_architecture_is_rejected():
    with pytest.raises(mutan.WeightsError, match="resnet101_clip"):
        load_resnet(BackboneConfig(architecture="resnet101_clip"))


def test_the_cached_int8_graph_follows_the_delta_and_the_tables(vqa, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    exported = []
    monkeypatch.setattr(backbone, "load_resnet", lambda *args: (None, None))
    monkeypatch.setattr(int8, "export_trunk", lambda *args: exported.append(args) or b"graph")
    monkeypatch.setattr(int8, "create_session", lambda graph: None)
    spec = vqa.checkpoint.backbone
    deltas = [quantize_delta("2.0.conv1_1x1.conv", torch.full((1, 1, 1, 1), value), torch.zeros(1)) for value in (1, 2)]
    tables = spec.int8_tables._replace(ranges=2 * spec.int8_tables.ranges)
    for variant in 2 * [spec, replace(spec, int8_tables=tables), *(replace(spec, delta=delta) for delta in deltas)]:
        Backbone(variant, "cpu")
    assert len(exported) == 4


@pytest.mark.parametrize(("precision", "min_similarity"), [("bf16", 0.98), ("int8", 0.95)])
def test_reduced_precision_agrees_with_fp32(vqa, precision, min_similarity):
    features = vqa.create_backbone("cpu", precision).encode_images(IMAGE)
    regions, embedding = vqa.create_backbone("cpu", "fp32").encode_images(IMAGE)
    assert_similar(features, regions.square(), embedding, min_similarity)


def test_an_exported_delta_gives_the_features_of_the_trained_backbone(vqa, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    torch.manual_seed(0)
    tunable = TunableBackbone(vqa.checkpoint.backbone).requires_grad_(False)
    initial = tunable(PIXELS)
    assert_close(initial, vqa.create_backbone("cpu", "fp32").encode_pixels(PIXELS), rtol=0, atol=0.02)
    for name, parameter in tunable.named_parameters():
        if name.endswith("_delta"):
            parameter += 0.05 * torch.randn_like(parameter)
    regions, embedding = tunable(PIXELS)
    config, delta = vqa.checkpoint.backbone.config, tunable.export_delta()
    spec = BackboneSpec(config, delta, int8.calibrate_trunk(load_resnet(config, delta)[0], PIXELS))
    assert_similar(Backbone(spec, "cpu", "fp32").encode_pixels(PIXELS), regions.square(), embedding, 0.999)
    assert_similar(Backbone(spec, "cpu", "int8").encode_pixels(PIXELS), regions.square(), embedding, 0.95)
    assert F.cosine_similarity(initial.regions.flatten(1), regions.flatten(1)) < 0.99


def test_a_cpu_capped_at_avx2_gets_int8_and_else_fp32(vqa, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert resolve_precision(vqa.checkpoint.backbone, torch.device("cpu")) == "int8"
    assert resolve_precision(BackboneSpec(BackboneConfig()), torch.device("cpu")) == "fp32"


def test_an_image_is_resized_as_pillow_does_it():
    expected = preprocess_image(IMAGE.resize((288, 288), Image.Resampling.BICUBIC), (288, 288))
    assert_close(PIXELS[0], expected, rtol=0, atol=0.04)  # two levels of 255
