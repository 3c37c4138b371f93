"""Images and their pseudo-labels as tensors on the device, and the augmented batches that are drawn from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ..config import RunConfig
from ..losses import QuestionBatch
from .augmentation import compose_images, crop_images, jitter_boxes, jitter_intensity, mirror_boxes
from .spatial_questions import SLOTS, SoftLabels, SpatialQuestions

# Views 0 and 1 are an image's halves, and view 2 is the uncropped image. Their first questions are the spatial SLOTS.
UNCROPPED_VIEW, PART_VIEW_COUNT = 2, 3
PATCH_DIM, PATCH_SCALE = 256, 8
SPATIAL_FRACTION = 1 / 8  # of a batch's images, which get spatial questions. Half of them are composites.
BLANK_INTERVAL = 64  # one view in this many is answered without its image


class LabeledViews(NamedTuple):
    images: Tensor  # (images, 3, size, size) in uint8
    axes: Tensor  # (images,): the axis along which the halves lie
    template_ids: Tensor  # (images, slots): the spatial questions
    noun_presence: Tensor  # (images, nouns)
    boxes: Tensor  # (images, views, 4)
    query_ids: Tensor  # (images, views, questions)
    answer_ids: Tensor  # (images, views, questions, TOP_K)
    weights: Tensor  # (images, views, questions, TOP_K)
    patch_targets: Tensor  # (images, views, rows, columns, PATCH_DIM): the teacher's features × PATCH_SCALE, in int8
    embeddings: Tensor  # (images, views, EMBEDDING_DIM): from the ResNet before training


class DistillationBatch(NamedTuple):
    """The plain views come first. Only they have feature targets."""

    pixels: Tensor
    questions: QuestionBatch
    patch_targets: Tensor  # (plain views, regions, PATCH_DIM)
    embeddings: Tensor  # (plain views, EMBEDDING_DIM)


@dataclass(frozen=True)
class DistillationDataset:
    views: LabeledViews
    spatial_questions: SpatialQuestions
    word_ids: Tensor  # (queries, words)
    answer_count: int
    image_size: int

    def iterate_batches(self, config: RunConfig, first_step: int) -> Iterator[DistillationBatch]:
        """Endless epochs over the views, in an order fixed by the seed."""
        spatial_count = max(1, round(config.images_per_batch * SPATIAL_FRACTION))
        epochs = (self._shuffle_views(config.images_per_batch - spatial_count, config.seed, i) for i in count())
        for view_indices in islice((batch for epoch in epochs for batch in epoch), first_step, None):
            yield self.create_batch(view_indices, spatial_count)

    def create_batch(self, view_indices: Tensor, spatial_count: int) -> DistillationBatch:
        """`view_indices` count the views of all images in order. `spatial_count` random images are appended."""
        views, view_count = self.views, self.views.boxes.shape[1]
        index = view_indices // view_count, view_indices % view_count
        is_mirrored = torch.rand(len(view_indices), device=view_indices.device) < 0.5
        boxes = jitter_boxes(mirror_boxes(views.boxes[index], is_mirrored))
        pixels = crop_images(views.images[index[0]], boxes, self.image_size)
        patches = views.patch_targets[index]
        patches = patches.flip(2).where(is_mirrored.view(-1, 1, 1, 1), patches).flatten(1, 2) / PATCH_SCALE

        spatial_pixels, spatial_labels = self.sample_spatial_images(spatial_count)
        fields = zip(self._get_labels(index), _resize_labels(spatial_labels, views.query_ids.shape[2]), strict=True)
        labels = SoftLabels._make(map(torch.cat, fields))
        positions = torch.arange(len(labels.query_ids), device=view_indices.device)
        is_blank = (positions % BLANK_INTERVAL == BLANK_INTERVAL - 1) & (positions < len(view_indices))
        questions = QuestionBatch(is_blank, self.word_ids[labels.query_ids], labels.to_targets(self.answer_count))
        pixels = jitter_intensity(torch.cat([pixels, spatial_pixels]))
        return DistillationBatch(pixels, questions, patches, views.embeddings[index].float())

    def sample_spatial_images(self, image_count: int) -> tuple[Tensor, SoftLabels]:
        """Pixels and labels. Even rows are one image made of its own halves, and odd rows are composites of two."""
        views, device = self.views, self.word_ids.device
        is_composite = torch.arange(image_count, device=device) % 2 == 1
        image_ids, random_views, is_mirrored, prefers_half = (
            torch.randint(high, (image_count, 2), device=device) for high in (len(views.images), 2, 2, 2)
        )
        image_ids, is_mirrored = (x.where(is_composite[:, None], x[:, :1]) for x in (image_ids, is_mirrored))
        axes = views.axes[image_ids[:, 0]]
        own_halves = torch.arange(2, device=device) ^ (is_mirrored * (axes[:, None] == 0))  # mirroring swaps the sides
        random_views = random_views.where(
            (prefers_half == 1) & (views.axes[image_ids] == axes[:, None]), UNCROPPED_VIEW
        )
        index = image_ids, random_views.where(is_composite[:, None], own_halves)

        boxes = mirror_boxes(views.boxes[index], is_mirrored == 1)
        parts = SoftLabels._make(field[:, :, : len(SLOTS)] for field in self._get_labels(index))
        labels = self.spatial_questions.derive_labels(
            views.template_ids[image_ids], parts, axes, is_composite, views.noun_presence[image_ids]
        )
        return compose_images(views.images[image_ids], boxes, axes, self.image_size), labels

    def _get_labels(self, index: tuple[Tensor, Tensor]) -> SoftLabels:
        views = self.views
        return SoftLabels(views.query_ids[index].long(), views.answer_ids[index].long(), views.weights[index].float())

    def _shuffle_views(self, batch_size: int, seed: int, epoch: int) -> Tensor:
        """(batches, batch_size) view indices. A dataset smaller than one batch is repeated to fill it."""
        view_count = self.views.boxes.shape[:2].numel()
        generator = torch.Generator().manual_seed(seed * 2**16 + epoch)
        order = torch.randperm(max(view_count, batch_size), generator=generator) % view_count
        return order[: len(order) - len(order) % batch_size].view(-1, batch_size).to(self.word_ids.device)


def _resize_labels(labels: SoftLabels, question_count: int) -> SoftLabels:
    """Pads `labels` with weightless questions, or takes a random subset, so that each image has `question_count`."""
    available = labels.query_ids.shape[1]
    selected = torch.randperm(max(available, question_count), device=labels.query_ids.device)[:question_count]
    padding = (0, max(0, question_count - available))
    return SoftLabels._make(F.pad(x, (0, 0) * (x.ndim - 2) + padding)[:, selected] for x in labels)
