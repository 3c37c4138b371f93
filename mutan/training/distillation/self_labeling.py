"""`mutan distil --teacher self`: the starting weights label the two halves of each image, and the whole."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from ...backbone import Backbone
from ...checkpoint import Checkpoint
from ...features import Features
from ..config import RunConfig
from ..data.records import Row
from ..labeling.question_table import PADDING_ID
from .augmentation import compose_images, create_part_boxes, crop_images, sample_axes
from .feature_dataset import FeatureDataset, LabeledHalves
from .shards import Columns, concatenate_shards, label_in_shards
from .spatial_questions import NOUNS, SLOTS
from .view_questions import ViewQuestions

VIEWS_PER_IMAGE = 3
BATCH_SIZE = 8
COMPOSITE_INTERVAL = 4  # one image in this many is replaced by itself beside its neighbor in the batch
ORDINARY_QUESTIONS_PER_HALF = 24
CHECKED_NOUN_COUNT = 24  # checking all nouns would cost as much as the ResNet
TOP_K = 32  # keeps most of a distribution's tail, which training would otherwise remove


class SelfLabeler:
    def __init__(self, checkpoint: Checkpoint, bank: Sequence[Row], config: RunConfig, device: torch.device) -> None:
        self.config, self.device, self.model = config, device, checkpoint.model.eval()
        self.questions = ViewQuestions(checkpoint, bank, device)
        self.backbone = Backbone(checkpoint.backbone, device)

    @torch.no_grad()
    def create_dataset(self, image_names: Sequence[str], shard_directory: Path) -> FeatureDataset:
        """Labels about `config.view_count` views, of the first images."""
        names = image_names[: -(-self.config.view_count // VIEWS_PER_IMAGE)]
        shards = label_in_shards(self._label_batch, names, BATCH_SIZE, shard_directory, self.config, self.device)
        halves = LabeledHalves(**concatenate_shards((labels for _, labels in shards), len(names)))
        return FeatureDataset(halves, self.questions, self.backbone, len(self.model.answer_vectors))

    def _label_batch(self, images: Tensor) -> Columns:
        """The fields of LabeledHalves."""
        count, size, spatial = len(images), self.backbone.config.size, self.questions.spatial
        axes, indices = sample_axes(count, self.device), torch.arange(count, device=self.device)
        is_composite = indices % COMPOSITE_INTERVAL == COMPOSITE_INTERVAL - 1
        pairs = images[torch.stack([indices, indices - is_composite.long()], 1)]
        half_boxes, whole_box = create_part_boxes(axes).split([2, 1], 1)
        boxes = whole_box.where(is_composite[:, None, None], half_boxes)
        halves = self.backbone.encode_pixels(crop_images(pairs.flatten(0, 1), boxes.flatten(0, 1), size))
        whole = self.backbone.encode_pixels(compose_images(pairs, boxes, axes, size))

        sampler = self.questions.labeler.sampler
        content = sampler.estimate_content(halves, CHECKED_NOUN_COUNT)
        template_ids = spatial.sample_templates(content).view(count, 2, -1)
        prompt_ids = spatial.prompt_ids[template_ids].flatten(1).repeat_interleave(2, 0)
        half_answer_ids, half_weights = self._answer_questions(halves, prompt_ids)
        query_ids = sampler.sample_questions(content, ORDINARY_QUESTIONS_PER_HALF).view(count, -1)
        answer_ids, weights = self._answer_questions(whole, query_ids)
        return {
            "regions": whole.regions.half(),
            "axes": axes,
            "noun_presence": content.presence[:, : len(NOUNS)].view(count, 2, -1),
            "template_ids": template_ids,
            "half_answer_ids": half_answer_ids.view(count, 2, 2, len(SLOTS), -1),
            "half_weights": half_weights.view(count, 2, 2, len(SLOTS), -1),
            "query_ids": query_ids,
            "answer_ids": answer_ids,
            "weights": weights * (query_ids != PADDING_ID)[..., None],
        }

    def _answer_questions(self, features: Features, query_ids: Tensor) -> tuple[Tensor, Tensor]:
        """The ids and probabilities (images, questions, TOP_K) of the most likely answers."""
        word_ids = self.questions.get_word_ids(query_ids)
        scores = self.model.compute_scores(self.model(self.model.encode_image(features), word_ids))
        top = scores.softmax(-1).topk(min(TOP_K, scores.shape[-1]))
        return top.indices.int(), top.values.half()
