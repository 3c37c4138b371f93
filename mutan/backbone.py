"""The ResNet: from images to a grid of region features and one global embedding."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from .backbone_delta import BackboneDelta, apply_delta
from .device import get_fastest_float_dtype
from .errors import InputError, WeightsError
from .features import Features
from .hub import DEFAULT_HUB_OPTIONS, HubOptions, download_pinned_file
from .preprocessing import apply_by_shape, preprocess_image
from .resnet import STRIDE, AttentionPool, create_trunk
from .runtime import int8
from .runtime.graph_cache import load_or_export_graph

# CLIP mistakes objects that are squeezed to half their width, so from this aspect ratio on the input is not square.
MIN_ELONGATED_ASPECT_RATIO = 1.9
ELONGATED_SIDE_SCALES = (6 / 9, 13 / 9)  # of `BackboneConfig.size`: about the area of the square, and so its time
FLOAT_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# The code that determines the exported graph. A change to it invalidates the cached ones.
GRAPH_SOURCE_FILES = ("resnet.py", "backbone_delta.py", "runtime/int8.py", "runtime/weight_quantization.py")


@dataclass(frozen=True)
class BackboneConfig:
    repo: str = "timm/resnet50_clip.openai"
    revision: str = "ec3d92cf63a5f9d591f0d611b736895966c73076"
    architecture: str = "resnet50_clip"
    size: int = 288
    elongated_input: bool = False  # whether a very wide or tall image keeps an elongated shape

    @property
    def grid_size(self) -> int:
        return self.size // STRIDE

    @property
    def input_shapes(self) -> list[tuple[int, int]]:
        """The height and width of the square, the wide and the tall input."""
        short, long = (STRIDE * round(self.grid_size * scale) for scale in ELONGATED_SIDE_SCALES)
        return [(self.size, self.size), (short, long), (long, short)]

    def select_input_shape(self, image: Image.Image) -> tuple[int, int]:
        square, wide, tall = self.input_shapes
        if not self.elongated_input or max(image.size) < MIN_ELONGATED_ASPECT_RATIO * min(image.size):
            return square
        return wide if image.width > image.height else tall


@dataclass(frozen=True, eq=False)
class BackboneSpec:
    """Everything that a checkpoint stores about its ResNet."""

    config: BackboneConfig
    delta: BackboneDelta | None = None  # from the Hub's weights, if the ResNet was fine-tuned
    int8_tables: int8.Int8Tables | None = None
    hub_options: HubOptions = DEFAULT_HUB_OPTIONS  # for the download; not stored


def load_resnet(
    config: BackboneConfig, delta: BackboneDelta | None = None, hub_options: HubOptions = DEFAULT_HUB_OPTIONS
) -> tuple[nn.Sequential, AttentionPool]:
    """The frozen trunk and the pool."""
    tensors = load_file(_download_weights(config, hub_options))
    trunk = create_trunk(tensors)
    if delta:
        apply_delta(trunk, delta)
    return trunk, AttentionPool(tensors, config.input_shapes)


def load_int8_resnet(spec: BackboneSpec, tables: int8.Int8Tables) -> tuple[Callable[[Tensor], Tensor], AttentionPool]:
    """`load_resnet` with the trunk in int8. It builds the torch trunk only if the exported graph is not cached."""
    config, path = spec.config, _download_weights(spec.config, spec.hub_options)
    tensors = dict(sorted((spec.delta or {}).items())) | tables._asdict()
    inputs = [
        repr((config, path.parent.name, [(name, t.shape) for name, t in tensors.items()])).encode(),  # with the commit
        *(tensor.contiguous().numpy().data for tensor in tensors.values()),
        *(Path(__file__).parent.joinpath(name).read_bytes() for name in GRAPH_SOURCE_FILES),
    ]
    graph = load_or_export_graph(
        inputs, lambda: int8.export_trunk(load_resnet(config, spec.delta, spec.hub_options)[0], tables)
    )
    return int8.create_session(graph), AttentionPool(load_file(path), config.input_shapes)


def _download_weights(config: BackboneConfig, hub_options: HubOptions) -> Path:
    if config.architecture != BackboneConfig.architecture:
        raise WeightsError(f"backbone.architecture must be {BackboneConfig.architecture}, got {config.architecture!r}.")
    return download_pinned_file(config.repo, "model.safetensors", config.revision, hub_options)


def resolve_precision(spec: BackboneSpec, device: torch.device, requested: str | None = None) -> str:
    """The requested precision, else the fastest that `device` and `spec` support."""
    supported = [*FLOAT_DTYPES, *(["int8"] if spec.int8_tables and device.type == "cpu" else [])]
    if requested is None:
        fastest_float = next(name for name, dtype in FLOAT_DTYPES.items() if dtype == get_fastest_float_dtype(device))
        return "int8" if "int8" in supported else fastest_float
    if requested not in supported:
        raise InputError(f"precision={requested!r} is not supported on {device}. Use {', '.join(supported)}.")
    return requested


class Backbone:
    """The ResNet for inference. `precision` is int8 or one of FLOAT_DTYPES, and by default the fastest."""

    def __init__(self, spec: BackboneSpec, device: str | torch.device, precision: str | None = None) -> None:
        self.config, self.device = spec.config, torch.device(device)
        self.precision = resolve_precision(spec, self.device, precision)
        self.dtype = FLOAT_DTYPES.get(self.precision) or get_fastest_float_dtype(self.device)
        self.trunk: Callable[[Tensor], Tensor]
        if spec.int8_tables and self.precision == "int8":
            self.trunk, pool = load_int8_resnet(spec, spec.int8_tables)
        else:
            trunk, pool = load_resnet(spec.config, spec.delta, spec.hub_options)
            trunk.to(self.device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self.trunk = lambda x: trunk(x.to(self.device, self.dtype, memory_format=torch.channels_last))
        self.pool = pool.to(self.device, self.dtype)

    def encode_images(self, *images: Image.Image) -> Features:
        pixels = [preprocess_image(image, self.config.select_input_shape(image)) for image in images]
        rows = apply_by_shape(lambda group: self.encode_pixels(torch.stack(group)), pixels)
        return Features._make(map(torch.cat, zip(*rows, strict=True)))

    def encode_pixels(self, pixels: Tensor) -> Features:
        return self.create_features(self.trunk(pixels))

    def create_features(self, maps: Tensor) -> Features:
        """`maps` (B, C, rows, columns) are the trunk's output. The regions are always a square grid."""
        grid = F.interpolate(maps, self.config.grid_size, mode="nearest-exact")  # averaged regions score worse
        return Features(grid.flatten(2).mT.contiguous().float().sqrt(), self.pool(maps.to(self.dtype)).float())
