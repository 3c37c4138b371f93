"""Has BLIP label several views of each image: its halves, the whole, and random crops."""

import functools
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ...backbone import Backbone
from ...checkpoint import Checkpoint
from ...features import Features
from ..config import RunConfig
from ..data.records import Row, canonicalize_answer
from ..labeling.question_sampler import ImageContent
from ..labeling.teacher import IMAGE_SIZE, TeacherAnswers
from .augmentation import create_part_boxes, crop_images, sample_axes, sample_crop_boxes
from .dataset import PART_VIEW_COUNT, PATCH_DIM, PATCH_SCALE, UNCROPPED_VIEW, DistillationDataset, LabeledViews
from .shards import SOURCE_SIZE, concatenate_shards, label_in_shards, load_or_compute
from .spatial_questions import NOUNS, SLOTS
from .view_questions import ViewQuestions

MIN_VIEWS_PER_IMAGE = 5
CROP_POOL_SIZE = 10_000
VIEWS_PER_GIGABYTE = 4  # of GPU memory, in one labeling batch


class ViewLabeler:
    def __init__(self, checkpoint: Checkpoint, bank: Sequence[Row], config: RunConfig, device: torch.device) -> None:
        self.config, self.device, self.vocabulary = config, device, checkpoint.vocabulary
        self.questions = ViewQuestions(checkpoint, bank, device)
        self.backbone = Backbone(checkpoint.backbone, device)
        torch.manual_seed(config.seed)
        self.crop_boxes = sample_crop_boxes(CROP_POOL_SIZE, SOURCE_SIZE).to(device)
        self._get_answer_ids = functools.cache(self._encode_answer)
        self._patch_projection: dict[str, Tensor] = {}

    @torch.no_grad()
    def create_dataset(self, image_names: Sequence[str], shard_directory: Path) -> DistillationDataset:
        """Labels about `config.view_count` views. If those are too few for all images, it takes the first ones."""
        view_count = max(MIN_VIEWS_PER_IMAGE, round(self.config.view_count / len(image_names)))
        image_names = image_names[: -(-self.config.view_count // view_count)]
        memory = torch.cuda.get_device_properties(self.device).total_memory if self.device.type == "cuda" else 0
        batch_size = max(1, min(memory // 2**30, 80) * VIEWS_PER_GIGABYTE // view_count)
        label_batch = functools.partial(self._label_batch, view_count=view_count, shard_directory=shard_directory)
        shards = label_in_shards(label_batch, image_names, batch_size, shard_directory, self.config, self.device)
        columns = concatenate_shards((labels | {"images": images} for images, labels in shards), len(image_names))
        questions, image_size, answer_count = self.questions, self.backbone.config.size, len(self.vocabulary.answers)
        views = LabeledViews(**columns)
        return DistillationDataset(views, questions.spatial, questions.word_ids, answer_count, image_size)

    def _label_batch(self, images: Tensor, view_count: int, shard_directory: Path) -> dict[str, Tensor]:
        """The fields of LabeledViews other than `images`."""
        shape = (len(images), view_count)
        axes = sample_axes(len(images), self.device)
        crop_ids = torch.randint(CROP_POOL_SIZE, (len(images), view_count - PART_VIEW_COUNT), device=self.device)
        boxes = torch.cat([create_part_boxes(axes), self.crop_boxes[crop_ids]], 1)
        crop_views = functools.partial(crop_images, images.repeat_interleave(view_count, 0), boxes.flatten(0, 1))

        features = self.backbone.encode_pixels(crop_views(self.backbone.config.size))
        sampler = self.questions.labeler.sampler
        content = sampler.estimate_content(Features._make(x[UNCROPPED_VIEW::view_count] for x in features))
        view_content = ImageContent._make(x.repeat_interleave(view_count, 0) for x in content)
        query_ids = sampler.sample_questions(view_content, self.config.questions_per_image).unflatten(0, shape)
        template_ids = self.questions.spatial.sample_templates(content)
        query_ids[:, :PART_VIEW_COUNT, : len(SLOTS)] = self.questions.spatial.prompt_ids[template_ids][:, None]

        answers, image_states = self.questions.labeler.label_images(crop_views(IMAGE_SIZE), query_ids.flatten(0, 1))
        answer_ids, weights = self._encode_answers(answers, query_ids.flatten(0, 1))
        return {
            "axes": axes,
            "template_ids": template_ids,
            "noun_presence": content.presence[:, : len(NOUNS)],
            "boxes": boxes,
            "query_ids": query_ids.int(),
            "answer_ids": answer_ids.int().unflatten(0, shape),
            "weights": weights.half().unflatten(0, shape),
            "patch_targets": self._compress_patches(image_states, shard_directory).unflatten(0, shape),
            "embeddings": features.global_embedding.half().unflatten(0, shape),
        }

    def _encode_answers(self, answers: TeacherAnswers, query_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Answer ids and weights. As with rows, the weight of an answer outside the vocabulary is dropped."""
        id_table = torch.tensor(list(map(self._get_answer_ids, answers.texts)), device=self.device)
        answer_ids = id_table[answers.text_ids, self.questions.is_counting[query_ids].long()[..., None]]
        return answer_ids.clamp(min=0), F.normalize(answers.probabilities, p=1, dim=-1) * (answer_ids >= 0)

    def _encode_answer(self, text: str) -> list[int]:
        """The id of `text` as the answer to an ordinary question and to a counting question, or -1."""
        return [self.vocabulary.answer_index.get(canonicalize_answer(text, is_count), -1) for is_count in (False, True)]

    def _compress_patches(self, image_states: Tensor, shard_directory: Path) -> Tensor:
        """The teacher's patch features, pooled to the student's grid, as int8 principal components."""
        patches = image_states[:, 1:].unflatten(1, (IMAGE_SIZE // 16, -1)).permute(0, 3, 1, 2)
        patches = F.adaptive_avg_pool2d(patches, self.backbone.config.grid_size).permute(0, 2, 3, 1).float()
        if not self._patch_projection:
            fit = functools.partial(_fit_patch_projection, patches.flatten(0, 2))
            self._patch_projection = load_or_compute(shard_directory / "patch-projection.safetensors", fit, self.device)
        components = (patches - self._patch_projection["mean"]) @ self._patch_projection["basis"]
        return (PATCH_SCALE * components).round().clamp(-127, 127).to(torch.int8)


def _fit_patch_projection(patches: Tensor) -> dict[str, Tensor]:
    """The mean and the first PATCH_DIM principal components, scaled to a mean variance of 1."""
    variances, directions = torch.linalg.eigh(patches.T.cov().cpu().double())
    basis = directions[:, -PATCH_DIM:] / variances[-PATCH_DIM:].mean().sqrt()
    return {"mean": patches.mean(0), "basis": basis.to(patches)}
