"""The validation split, and batches of images × questions in which the work on an image's regions is shared."""

import itertools
import random
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ...errors import InputError
from ...features import Features
from ...text.location_encoding import encode_locations
from ...text.tokenizer import Vocabulary
from ..config import RunConfig
from ..losses import QuestionBatch
from .feature_cache import FeatureCache, read_feature_files
from .images import get_worker_count
from .records import Row, group_by_image

VALIDATION_FRACTION = 0.02  # of all images
TEN_ANSWER_VALIDATION_FRACTION = 0.10  # rows with ten answers are scarce, and calibration needs them
NO_ANSWERS_MESSAGE = 'No row has "answers" or "scores". `mutan label` writes rows with scores.'


class RowGroup(NamedTuple):
    """Rows on one image."""

    rows: list[Row]
    is_blank: bool = False


def split_rows(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The training and validation rows that have answers. The split hashes image names, so new data never moves one."""
    if not (rows := [row for row in rows if row.target]):
        raise InputError(NO_ANSWERS_MESSAGE)
    ten_answer_images = {row.image for row in rows if len(row.answers) == 10}
    hashes = {name: zlib.crc32(name.encode()) / 2**32 for name in {row.image for row in rows}}
    validation_images = {
        name
        for name in sorted(hashes, key=hashes.__getitem__)[:-1]  # at least one image is for training
        if hashes[name] < (TEN_ANSWER_VALIDATION_FRACTION if name in ten_answer_images else VALIDATION_FRACTION)
    }
    train_rows = [row for row in rows if row.image not in validation_images]
    return train_rows, [row for row in rows if row.image in validation_images]


def iterate_batches(
    rows: Sequence[Row],
    blank_rows: Sequence[Row],
    vocabulary: Vocabulary,
    cache: FeatureCache,
    config: RunConfig,
    first_step: int,
) -> Iterator[tuple[Features, QuestionBatch]]:
    """Endless epochs in an order fixed by the seed. One group in each batch is drawn from `blank_rows`, if any."""
    sampler = itertools.islice(_sample_batches(rows, blank_rows or rows, config), first_step, None)
    dataset, worker_count = _BatchLoader(vocabulary, cache.files), get_worker_count(cache.device)
    # With its own generator, the loader draws nothing from the global one, which seeds each step's dropout.
    loader = DataLoader(dataset, None, sampler=sampler, num_workers=worker_count, generator=torch.Generator())
    for features, (*tensors, locations) in loader:
        yield features.to(cache.device), QuestionBatch._make([*(t.to(cache.device) for t in tensors), locations])


def encode_targets(rows: Sequence[Row], vocabulary: Vocabulary) -> Tensor:
    """(rows, answers). The weight of answers outside the vocabulary is dropped, so such a row counts less."""
    index = vocabulary.answer_index
    entries = [(i, index[a], weight) for i, row in enumerate(rows) for a, weight in row.target.items() if a in index]
    targets = torch.zeros(len(rows), len(index))
    if entries:
        row_indices, answer_ids, weights = zip(*entries, strict=True)
        targets[row_indices, answer_ids] = torch.tensor(weights)
    return targets


def _sample_batches(rows: Sequence[Row], blank_rows: Sequence[Row], config: RunConfig) -> Iterator[list[RowGroup]]:
    rng = random.Random(config.seed)
    groups = _sample_groups(list(group_by_image(rows).values()), config.questions_per_image, rng)
    while True:
        batch = list(itertools.islice(groups, config.images_per_batch - 1))
        yield [*batch, RowGroup(rng.choices(blank_rows, k=config.questions_per_image), is_blank=True)]


def _sample_groups(rows_by_image: list[list[Row]], size: int, rng: random.Random) -> Iterator[RowGroup]:
    while True:
        epoch = []
        for rows in rows_by_image:
            count = max(1, int(len(rows) / size + rng.random())) * size  # stochastic rounding, which is unbiased
            sample = (rng.sample(rows, len(rows)) * (count // len(rows) + 1))[:count]
            epoch += [RowGroup(sample[start : start + size]) for start in range(0, count, size)]
        rng.shuffle(epoch)
        yield from epoch


class _BatchLoader(Dataset[tuple[Features, QuestionBatch]]):
    def __init__(self, vocabulary: Vocabulary, feature_files: Mapping[str, Path]) -> None:
        self.vocabulary, self.feature_files = vocabulary, feature_files

    def __getitem__(self, groups: list[RowGroup]) -> tuple[Features, QuestionBatch]:
        rows = [row for group in groups for row in group.rows]
        questions = [row.words for row in rows]
        # The model masks the features of a blank group, so any image serves as its placeholder.
        names = [(groups[0] if group.is_blank else group).rows[0].image for group in groups]
        return read_feature_files([self.feature_files[name] for name in names]), QuestionBatch(
            torch.tensor([group.is_blank for group in groups]),
            torch.tensor(self.vocabulary.encode(questions)).unflatten(0, (len(groups), -1)),
            encode_targets(rows, self.vocabulary),
            encode_locations(self.vocabulary, questions, len(groups)),
        )
