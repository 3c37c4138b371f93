"""Batches of ResNet features with labels about their sides. No ResNet runs in training, so it is fast on a CPU."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ...backbone import Backbone
from ...features import Features
from ..config import RunConfig
from ..labeling.templates import CATEGORY_BY_NOUN
from ..losses import QuestionBatch
from .spatial_questions import NOUNS, SoftLabels, get_noun_ids
from .view_questions import ViewQuestions

SPATIAL_FRACTION = 1 / 2  # of a batch's images. The others get ordinary questions, which prevent forgetting.
COMPOSITE_FRACTION = 0.6  # of the spatial images
OWN_TEMPLATES_FRACTION = 0.75  # of a composite's halves, which are asked about their own nouns
SAME_CATEGORY_WEIGHT = 8  # two animals in one composite can be told apart only by position
BLANK_PROBABILITY = 1 / 32


class LabeledHalves(NamedTuple):
    """Each half supplies one set of templates, and both halves answer both sets."""

    regions: Tensor  # (images, regions, REGION_DIM)
    axes: Tensor  # (images,): the axis along which the halves lie
    noun_presence: Tensor  # (images, halves, nouns)
    template_ids: Tensor  # (images, sets, slots)
    half_answer_ids: Tensor  # (images, halves, sets, slots, TOP_K)
    half_weights: Tensor
    query_ids: Tensor  # (images, questions): ordinary questions about the whole image
    answer_ids: Tensor  # (images, questions, TOP_K)
    weights: Tensor


class FeatureDataset:
    """Uses the global random number generator, which the training loop seeds for each step."""

    def __init__(self, halves: LabeledHalves, questions: ViewQuestions, backbone: Backbone, answer_count: int) -> None:
        self.halves, self.questions, self.backbone, self.answer_count = halves, questions, backbone, answer_count
        self.device, categories = halves.axes.device, list(CATEGORY_BY_NOUN.values())
        category_ids = torch.tensor([categories.index(CATEGORY_BY_NOUN[noun]) for noun in NOUNS], device=self.device)
        noun_ids = get_noun_ids(halves.template_ids[..., 0])  # (images, halves): the main subject
        self.category_ids = category_ids[noun_ids]
        self.sampling_weights = noun_ids.flatten().bincount()[noun_ids].rsqrt()  # so that few subjects do not dominate

    def iterate_batches(self, config: RunConfig, first_step: int) -> Iterator[tuple[Features, QuestionBatch]]:
        spatial_count = round(config.images_per_batch * SPATIAL_FRACTION)
        while True:
            yield self.create_batch(config.images_per_batch - spatial_count, spatial_count, config.questions_per_image)

    @torch.no_grad()
    def create_batch(
        self, ordinary_count: int, spatial_count: int, question_count: int
    ) -> tuple[Features, QuestionBatch]:
        halves, image_ids = self.halves, torch.randint(len(self.halves.axes), (ordinary_count,), device=self.device)
        ordinary = SoftLabels(halves.query_ids[image_ids], halves.answer_ids[image_ids], halves.weights[image_ids])
        is_composite = torch.rand(spatial_count, device=self.device) < COMPOSITE_FRACTION
        spatial_regions, spatial = self.create_spatial_images(is_composite)
        samples = (_sample_questions(labels, question_count) for labels in (ordinary, spatial))
        labels = SoftLabels._make(map(torch.cat, zip(*samples, strict=True)))

        regions = torch.cat([halves.regions[image_ids], spatial_regions]).float()
        is_blank = torch.rand(len(regions), device=self.device) < BLANK_PROBABILITY
        is_blank[ordinary_count:] = False
        word_ids = self.questions.get_word_ids(labels.query_ids)
        questions = QuestionBatch(is_blank, word_ids, labels.to_targets(self.answer_count))
        maps = regions.square().mT.unflatten(2, (self.backbone.config.grid_size, -1))
        return self.backbone.create_features(maps), questions

    def create_spatial_images(self, is_composite: Tensor) -> tuple[Tensor, SoftLabels]:
        """The regions and labels of random images that consist of their own halves, or of the halves of two images."""
        halves = self.halves
        image_ids, half_ids = self._sample_halves(is_composite)
        set_ids = half_ids.where(torch.rand(half_ids.shape, device=self.device) < OWN_TEMPLATES_FRACTION, 1 - half_ids)
        set_ids = set_ids.where(is_composite[:, None], torch.randint_like(half_ids[:, :1], 2))

        template_ids, index = halves.template_ids[image_ids, set_ids], (image_ids, half_ids, set_ids)
        spatial, axes = self.questions.spatial, halves.axes[image_ids[:, 0]]
        parts = SoftLabels(
            spatial.prompt_ids[template_ids], halves.half_answer_ids[index].long(), halves.half_weights[index].float()
        )
        presence = halves.noun_presence[image_ids, half_ids]
        labels = spatial.derive_labels(template_ids, parts, axes, is_composite, presence)
        confidence = F.normalize(labels.weights, p=1, dim=-1).amax(-1, keepdim=True)  # the teacher's guesses count less
        return self._compose_regions(image_ids, half_ids, axes), labels._replace(weights=labels.weights * confidence)

    def _sample_halves(self, is_composite: Tensor) -> tuple[Tensor, Tensor]:
        """The image and the half (n, 2) for each side. Only a left or right half may change its side."""
        all_axes, count = self.halves.axes, len(is_composite)
        first_image = torch.multinomial(self.sampling_weights.sum(1), count, replacement=True)
        is_horizontal = all_axes[first_image] == 0
        first_half, second_half = torch.randint(2, (2, count), device=self.device) * is_horizontal
        second_half = 1 - second_half.where(is_composite, first_half)
        is_same_category = self.category_ids.T[second_half] == self.category_ids[first_image, first_half][:, None]
        weights = (1 + SAME_CATEGORY_WEIGHT * is_same_category) * (all_axes == all_axes[first_image][:, None])
        second_image = torch.multinomial(weights * self.sampling_weights.T[second_half], 1)[:, 0]
        second_image = second_image.where(is_composite, first_image)
        return torch.stack([first_image, second_image], 1), torch.stack([first_half, second_half], 1)

    def _compose_regions(self, image_ids: Tensor, half_ids: Tensor, axes: Tensor) -> Tensor:
        """A half that changes its side is mirrored. The middle row or column comes from either image."""
        size = self.backbone.config.grid_size
        grids = self.halves.regions[image_ids].unflatten(2, (size, size))
        is_mirrored = half_ids != torch.arange(2, device=self.device)
        grids[is_mirrored] = grids[is_mirrored].flip(2)
        is_first = torch.arange(size, device=self.device) < (size + torch.randint_like(axes, 2)[:, None]) // 2
        is_first = is_first[:, None].where(axes.view(-1, 1, 1) == 0, is_first[:, :, None])
        return grids[:, 0].where(is_first[..., None], grids[:, 1]).flatten(1, 2)


def _sample_questions(labels: SoftLabels, count: int) -> SoftLabels:
    """`count` questions on each image, drawn without replacement in proportion to their weights."""
    selected = torch.multinomial(labels.weights.float().sum(-1) + 1e-6, count)
    index = torch.arange(len(selected), device=selected.device)[:, None], selected
    return SoftLabels(labels.query_ids[index], labels.answer_ids[index].long(), labels.weights[index].float())
