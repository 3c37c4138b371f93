"""Runs the frozen model once on each example."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...checkpoint import Checkpoint
from ...features import Features
from ...model import QuestionEncoding
from ...model.adapter import ANSWERS_PER_ROW, ImageSimilarity
from ...model.image_matcher import ImageDescriptors, ImageMatcher
from ...text.location_encoding import encode_locations
from ..data.feature_cache import FeatureCache
from .examples import Example
from .views import iterate_views

BATCH_SIZE, IMAGE_BATCH_SIZE = 128, 16


class EncodedExamples(NamedTuple):
    """`question_ids` and `image_ids` index the distinct questions and images. Each tensor has one row an example."""

    questions: QuestionEncoding  # without the axis of images
    views: list[ImageDescriptors]  # for each image, those of the whole image and of its crops
    question_ids: Tensor
    image_ids: Tensor
    answer_ids: Tensor  # (N, ANSWERS_PER_ROW), the best first, padded with that one
    targets: Tensor  # (N, ANSWERS_PER_ROW), padded with zeros
    log_probabilities: Tensor  # (N, answers), in fp16

    def match_images(self, matcher: ImageMatcher) -> ImageSimilarity:
        """The similarity of each distinct image to those of `matcher`."""
        return match_images(
            matcher, *(torch.stack([field[0] for field in fields]) for fields in zip(*self.views, strict=True))
        )


def encode_examples(
    checkpoint: Checkpoint, examples: Sequence[Example], cache: FeatureCache, matcher: ImageMatcher
) -> EncodedExamples:
    model, vocabulary, device = checkpoint.model, checkpoint.vocabulary, cache.device
    wordings = sorted({example.words for example in examples}, key=lambda words: (len(words), words))
    word_ids, question_index = torch.tensor(vocabulary.encode(wordings), device=device), _index_items(wordings)
    batches = [  # sorted by length, so each batch can be trimmed to its last question
        model.question_encoder(batch[None, :, : batch[-1].count_nonzero()])._replace(word_ids=batch[None])
        for batch in word_ids.split(BATCH_SIZE)
    ]
    questions = QuestionEncoding._make(torch.cat(parts, 1)[0] for parts in zip(*batches, strict=True))
    question_ids = torch.tensor([question_index[example.words] for example in examples], device=device)

    # Files with the same content are one image, and those with typed rows come first.
    typed_names = {cache.files[example.row.image]: example.row.image for example in examples if example.is_typed}
    names = typed_names | {cache.files[example.row.image]: example.row.image for example in examples}
    image_index = _index_items(list(names))
    image_ids = torch.tensor([image_index[cache.files[example.row.image]] for example in examples], device=device)

    views = []
    log_probabilities = torch.empty(len(examples), len(vocabulary.answers), dtype=torch.half, device=device)
    for index, features in enumerate(iterate_views(cache, list(names.values()), len(typed_names))):
        views.append(matcher.describe_images(model.image_encoder, features))
        image = model.encode_image(Features._make(field[:1] for field in features))
        for rows in (image_ids == index).nonzero()[:, 0].split(BATCH_SIZE):
            locations = encode_locations(vocabulary, [examples[row].words for row in rows.tolist()])
            output = model.fuse(image, select_questions(questions, question_ids[rows][None]), locations)
            log_probabilities[rows] = model.compute_scores(output)[0].log_softmax(-1).half()

    entries = [[*e.target.items(), *[(e.answer, 0.0)] * ANSWERS_PER_ROW][:ANSWERS_PER_ROW] for e in examples]
    answer_ids = torch.tensor(
        [[vocabulary.answer_index[answer] for answer, _ in row] for row in entries], device=device
    )
    weights = torch.tensor([[weight for _, weight in row] for row in entries], device=device)
    targets = weights / weights.sum(1, keepdim=True)
    return EncodedExamples(questions, views, question_ids, image_ids, answer_ids, targets, log_probabilities)


def match_images(matcher: ImageMatcher, keys: Tensor, layouts: Tensor) -> ImageSimilarity:
    batches = map(ImageDescriptors, keys.split(IMAGE_BATCH_SIZE), layouts.split(IMAGE_BATCH_SIZE))
    return ImageSimilarity.from_matches(torch.cat(list(map(matcher, batches))))


def select_questions(questions: QuestionEncoding, indices: Tensor) -> QuestionEncoding:
    return QuestionEncoding._make(field[indices] for field in questions)


def _index_items(items: Sequence[Hashable]) -> dict[Hashable, int]:
    return {item: index for index, item in enumerate(items)}
