"""Runs the network on its device: from pixels to a Photo, and from words about Photos to arrays on the CPU."""

import reprlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import NamedTuple, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from .backbone import Backbone
from .checkpoint import Checkpoint
from .device import use_single_thread
from .errors import InputError
from .features import Features
from .model import ImageEncoding, LocationQueries
from .preprocessing import apply_by_shape, is_single_color, normalize_pixels, resize_image, resize_image_on_device
from .preview import encode_preview
from .runtime.cuda_graphs import GraphedFunction, TensorFunction, force_ieee_fp32, pad_to_bucket
from .runtime.fp16_linear import pack_linear_layers
from .text.lexicon import load_lexicon
from .text.location_encoding import encode_locations
from .text.tokenizer import PAD_INDEX
from .text.word_table import install_word_table

CPU_BATCH_SIZES, GPU_BATCH_SIZES = (1, 64), (32, 256)  # images, questions
MAX_SINGLE_THREAD_QUESTIONS = 8
IMAGE_FIELD_COUNT = len(ImageEncoding._fields)
MAX_RANKS_LENGTH = 10_000  # `ranks` may repeat an index, so its length is not bounded by the rank count


@dataclass(frozen=True, eq=False)
class Photo:
    """An encoded photo. It is valid only for the VQA that created it."""

    encoding: ImageEncoding = field(repr=False)
    owner: "Engine" = field(repr=False)
    is_single_color: bool = False
    preview: bytes | None = field(default=None, repr=False)
    has_image: bool = True  # false for `VQA.blank`

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Photo cannot be pickled. Pass the file or image to the other process instead.")

    @cached_property
    def aligned_vectors(self) -> NDArray[np.float32]:
        """(N + 1, aligned): the regions, then the whole image, in the space of the word vectors."""
        return torch.cat([self.encoding.aligned_regions[0], self.encoding.aligned_image]).cpu().numpy()


class ResizedImage(NamedTuple):
    pixels: Tensor  # uint8 (3, height, width)
    is_single_color: bool
    preview: bytes


class QuestionInput(NamedTuple):
    photo: Photo
    words: Sequence[str]


class QuestionOutput(NamedTuple):
    probabilities: NDArray[np.float32]  # (A,)
    z: NDArray[np.float32]  # (R, t_o + aligned)
    attention_logits: NDArray[np.float32]  # (G, attention ranks, N)


class Engine:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, precision: str | None = None) -> None:
        self.device, self.model = device, checkpoint.model.to(device).eval().requires_grad_(False)
        self.word_table = install_word_table(self.model.question_encoder, checkpoint.vocabulary, load_lexicon())
        if device.type == "cpu":
            pack_linear_layers(self.model)
            for matrix in (
                self.model.answer_vectors,
                *self.model.question_encoder.forward_gru.parameters(),
                *self.model.question_encoder.backward_gru.parameters(),
            ):
                matrix.data = matrix.t().contiguous().t()  # column-major is faster for inputs with few rows
        self.backbone = Backbone(checkpoint.backbone, device, precision)
        self.image_batch_size, self.question_batch_size = CPU_BATCH_SIZES if device.type == "cpu" else GPU_BATCH_SIZES
        self.image_graph: TensorFunction | None = None
        self.question_graph: TensorFunction | None = None

    def enable_cuda_graphs(self) -> None:
        if self.device.type != "cuda":
            raise InputError(f"CUDA graphs require device=cuda, got device={self.device}.")
        self.image_graph = GraphedFunction(self._encode_pixels, self.device, output_device=self.device)
        self.question_graph = GraphedFunction(self._score_word_ids, self.device, output_device=torch.device("cpu"))

    def check_owner(self, photo: Photo) -> Photo:
        if photo.owner is not self:
            raise InputError("This Photo comes from another model's see(). Pass the file or image instead.")
        return photo

    @torch.inference_mode()
    def encode_features(self, features: Features, image: Image.Image) -> Photo:
        return Photo(self.model.encode_image(features.to(self.device)), self, *_summarize_image(image))

    @torch.inference_mode()
    def encode_image(self, image: Image.Image) -> Photo:
        with ThreadPoolExecutor(1) as executor:  # not kept, because a forked process would wait for its thread forever
            summary = executor.submit(_summarize_image, image)
            shape = self.backbone.config.select_input_shape(image)
            pixels = (
                resize_image_on_device(image, shape, self.device) if self.image_graph else self._resize_on_cpu(image)
            )
            encoding = ImageEncoding(*(self.image_graph or self._encode_pixels)(pixels[None]))
        return Photo(encoding, self, *summary.result())

    def resize_image(self, image: Image.Image) -> ResizedImage:
        """The part of encoding that runs on the CPU. Thread-safe."""
        return ResizedImage(self._resize_on_cpu(image), *_summarize_image(image))

    @torch.inference_mode()
    def encode_batch(self, images: Sequence[ResizedImage], batch_size: int | None = None) -> list[Photo]:
        """Encodes up to `batch_size` images, by default `image_batch_size`.

        The images of each shape are padded to that size, because it selects the kernels, and so the rounding of fp16.
        """

        def encode_padded(group: list[Tensor]) -> Sequence[Tensor]:
            padding = group[:1] * ((batch_size or self.image_batch_size) - len(group))
            return (self.image_graph or self._encode_pixels)(torch.stack(group + padding).to(self.device))

        encodings = map(ImageEncoding._make, apply_by_shape(encode_padded, [image.pixels for image in images]))
        return [Photo(next(encodings), self, image.is_single_color, image.preview) for image in images]

    def create_rank_mask(self, ranks: Iterable[int] | None) -> Tensor:
        rank_count = self.model.rank
        if ranks is None:
            return torch.ones(rank_count, dtype=torch.bool)
        requirement = f"ranks must be a list of integers from 0 to {rank_count - 1}"
        if isinstance(ranks, str | bytes) or not np.iterable(ranks):
            raise InputError(f"{requirement}, got {reprlib.repr(ranks)}.")
        indices = list(islice(ranks, MAX_RANKS_LENGTH + 1))
        for index in indices:
            if not isinstance(index, Integral) or isinstance(index, bool) or not 0 <= int(index) < rank_count:
                raise InputError(f"{requirement}, got the item {reprlib.repr(index)}.")
        if len(indices) > MAX_RANKS_LENGTH:
            raise InputError(f"{requirement}, got more than {MAX_RANKS_LENGTH:,} items: {reprlib.repr(indices)}.")
        return torch.tensor([index in indices for index in range(rank_count)])

    @torch.inference_mode()
    def score_questions(self, inputs: Sequence[QuestionInput], rank_mask: Tensor) -> list[QuestionOutput]:
        """The output for each input. The inputs may be about different photos."""
        outputs: list[QuestionOutput] = []
        for start in range(0, len(inputs), self.question_batch_size):
            photos, questions = zip(*inputs[start : start + self.question_batch_size], strict=True)
            photos = photos if len(set(photos)) > 1 else photos[:1]
            encoding = photos[0].encoding
            if len(photos) > 1:
                encoding = ImageEncoding._make(map(torch.cat, zip(*(photo.encoding for photo in photos), strict=True)))
            word_ids = self.word_table.encode(questions)
            locations = encode_locations(self.word_table, questions, len(photos))
            score_word_ids: TensorFunction = self._score_word_ids
            if self.question_graph and len(photos) == 1:
                score_word_ids, word_ids = self.question_graph, pad_to_bucket(word_ids, PAD_INDEX)
                locations = locations and locations.pad_to(len(word_ids), len(word_ids[0]))
            fields = score_word_ids(torch.tensor(word_ids), rank_mask, *encoding, *(locations or ()))
            outputs += map(QuestionOutput, *(field.cpu().numpy()[: len(questions)] for field in fields))
        return outputs

    def _resize_on_cpu(self, image: Image.Image) -> Tensor:
        with use_single_thread():  # other cores encode the preview or decode other images
            return resize_image(image, self.backbone.config.select_input_shape(image))

    def _encode_pixels(self, pixels: Tensor) -> ImageEncoding:
        """`pixels` (B, 3, height, width) range from 0 to 255."""
        with use_single_thread():  # torch's other threads would still spin when the int8 ResNet starts
            pixels = normalize_pixels(pixels)
        with force_ieee_fp32(self.device):
            return self.model.encode_image(self.backbone.encode_pixels(pixels))

    def _score_word_ids(self, word_ids: Tensor, rank_mask: Tensor, *inputs: Tensor) -> list[Tensor]:
        """The fields of QuestionOutput for `word_ids` (Q, L), with a leading axis Q.

        `inputs` are the fields of the ImageEncoding of 1 or Q photos, then those of the LocationQueries, if any.
        """
        image, location_fields = ImageEncoding(*inputs[:IMAGE_FIELD_COUNT]), inputs[IMAGE_FIELD_COUNT:]
        locations = LocationQueries(*location_fields) if location_fields else None
        grouped_ids = word_ids.view(len(image.regions), -1, word_ids.shape[1]).to(self.device)
        with force_ieee_fp32(self.device), use_single_thread(len(word_ids) <= MAX_SINGLE_THREAD_QUESTIONS):
            output = self.model(image, grouped_ids, locations).mask_ranks(rank_mask.to(self.device))
            fields = self.model.compute_scores(output).softmax(-1), output.stack_ranks(), output.attention_logits
        return [field.flatten(0, 1) for field in fields]


def _summarize_image(image: Image.Image) -> tuple[bool, bytes]:
    """`Photo.is_single_color` and `Photo.preview`."""
    return is_single_color(image), encode_preview(image)
