"""ResNet features cached on disk without loss, one compressed file for each image."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor
from tqdm import tqdm

from ...backbone import Backbone, BackboneSpec, resolve_precision
from ...features import Features
from ...storage import write_atomically
from .images import hash_image, load_image

CPU_BATCH_SIZE, GPU_BATCH_SIZE = 4, 32


class FeatureCache:
    """Paths depend on the ResNet's weights and the image's content, so runs and processes can share one cache."""

    def __init__(
        self,
        cache_directory: Path,
        photo_directory: Path,
        spec: BackboneSpec,
        device: torch.device,
        precision: str | None = None,
    ) -> None:
        self.photo_directory, self.spec, self.device = photo_directory, spec, device
        self.precision = resolve_precision(spec, device, precision)
        tensors = dict(spec.delta or {})
        if spec.int8_tables and self.precision == "int8":
            tensors |= spec.int8_tables._asdict()
        digest = hashlib.sha256(repr(spec.config).encode() + save(tensors)).hexdigest()
        self.directory = cache_directory / f"{spec.config.architecture}-{self.precision}-{digest[:16]}"
        self.files: dict[str, Path] = {}

    @cached_property
    def backbone(self) -> Backbone:
        return Backbone(self.spec, self.device, self.precision)

    def add_images(self, names: Iterable[str]) -> None:
        """Runs the ResNet on those images whose cache file is missing or corrupt."""
        new_names = sorted(set(names) - self.files.keys())
        batch_size = CPU_BATCH_SIZE if self.device.type == "cpu" else GPU_BATCH_SIZE
        with ThreadPoolExecutor() as pool:
            checks = tqdm(pool.map(self._register_image, new_names), "Checking the cache", len(new_names), delay=2)
            missing = [name for name, is_cached in zip(new_names, checks, strict=True) if not is_cached]
            with tqdm(desc="ResNet features", total=len(missing), unit="photo", delay=2) as progress:
                for batch in (missing[start : start + batch_size] for start in range(0, len(missing), batch_size)):
                    images = pool.map(load_image, [self.photo_directory / name for name in batch])
                    features = self.backbone.encode_images(*images).to("cpu")
                    list(pool.map(_write_feature_file, [self.files[name] for name in batch], *features))
                    progress.update(len(batch))

    def read_features(self, names: Sequence[str]) -> Features:
        """The features of images that `add_images` was given, on the cache's device."""
        return read_feature_files([self.files[name] for name in names]).to(self.device)

    def _register_image(self, name: str) -> bool:
        """Returns whether the image has a valid cache file. A zlib stream ends with a checksum."""
        self.files[name] = self.directory / f"{hash_image(self.photo_directory / name)}.safetensors.z"
        try:
            _read_feature_file(self.files[name])
        except (OSError, zlib.error):
            return False
        return True


def read_feature_files(files: Sequence[Path]) -> Features:
    with ThreadPoolExecutor() as pool:
        return Features._make(map(torch.stack, zip(*pool.map(_read_feature_file, files), strict=True)))


def _read_feature_file(file: Path) -> list[Tensor]:
    """Not np.load: it parses headers with `ast`, which is not thread-safe in some releases of Python 3.11."""
    tensors = load(zlib.decompress(file.read_bytes()))
    return [tensors[name] for name in Features._fields]


def _write_feature_file(file: Path, regions: Tensor, global_embedding: Tensor) -> None:
    tensors = {"regions": regions.contiguous(), "global_embedding": global_embedding}
    write_atomically(file, zlib.compress(save(tensors)))
