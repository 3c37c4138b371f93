"""Samples questions that fit an image: from templates, and from a bank of questions about similar images."""

import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ...checkpoint import Checkpoint
from ...device import supports_bf16
from ...features import Features
from ...model import ImageEncoding, QuestionEncoding
from ...text.lexicon import add_article
from ...text.tokenizer import UNKNOWN_INDEX, tokenize
from ..data.records import Row, group_by_image
from .question_table import PADDING_ID, QuestionTable
from .templates import CATEGORY_BY_NOUN, TeacherQuery, generate_query, pluralize

TEMPLATE_FRACTION = 1 / 3  # of an image's questions, if there is a bank for the rest
OVERSAMPLING = 4  # candidates for each question
VARIANT_COUNT = 24  # pregenerated questions for each kind and noun
MAX_CHECKED_NOUNS = 4  # in each bank question
UNCHECKED_PRESENCE = 0.1
COUNTING_PATTERN = re.compile(r"how many (\w+) (?:are|can|do) ")
# The kind of each template question and the distribution of its noun. The list repeats as often as needed.
TEMPLATE_CYCLE = [
    ("identity", "top"),
    ("category", "top"),
    ("scene", "top"),
    ("presence", "similar"),
    ("choice", "top"),
    ("count", "present"),
    ("presence", "uncertain"),
    ("color", "present"),
    ("category", "similar"),
    ("opposites", "top"),
    ("count", "present"),
    ("presence", "uncertain"),
    ("scene", "uniform"),
    ("count", "uncertain"),
    ("presence", "uniform"),
    ("color", "similar"),
]


class ImageContent(NamedTuple):
    """The student's estimate of what each image shows. The nouns start with those of CATEGORY_BY_NOUN."""

    aligned_image: Tensor  # (images, aligned)
    similarity_ranks: Tensor  # (images, nouns): 0 for the noun most similar to the image
    presence: Tensor  # (images, nouns): the probability of "yes" to "Is there a NOUN?"


class QuestionSampler:
    """Uses the global random number generator of the checkpoint's device."""

    def __init__(self, checkpoint: Checkpoint, bank: Sequence[Row], table: QuestionTable) -> None:
        self.model, self.vocabulary, self.device = checkpoint.model, checkpoint.vocabulary, table.device
        noun_by_word, rng = _find_nouns(bank), random.Random(0)
        nouns = list(dict.fromkeys([*CATEGORY_BY_NOUN, *noun_by_word.values()]))
        self.category_vectors = self._embed_texts([tokenize(noun) for noun in CATEGORY_BY_NOUN])
        word_ids = self.vocabulary.encode([tokenize(f"Is there {add_article(noun)}?") for noun in nouns])
        with torch.no_grad():
            questions = self.model.question_encoder(torch.tensor([word_ids], device=self.device))
        self.presence_questions = QuestionEncoding._make(x[0] for x in questions)
        self.template_ids = {
            kind: table.add_queries(generate_query(kind, noun, rng) for noun in nouns for _ in range(VARIANT_COUNT))
            for kind in dict(TEMPLATE_CYCLE)
        }

        groups = list(group_by_image(bank).values())
        rows = [row for group in groups for row in group]
        self.bank_ids = table.add_queries(TeacherQuery(row.question, row.question, _find_options(row)) for row in rows)
        self.group_sizes = torch.tensor(list(map(len, groups)), dtype=torch.long, device=self.device)
        self.group_starts = self.group_sizes.cumsum(0) - self.group_sizes
        self.group_vectors = self._embed_texts([[w for row in group for w in _list_words(row)] for group in groups])
        noun_index = {noun: index for index, noun in enumerate(nouns)}
        mentions = ([noun_index[noun_by_word[word]] for word in row.words if word in noun_by_word] for row in rows)
        padded = [(indices + [-1] * MAX_CHECKED_NOUNS)[:MAX_CHECKED_NOUNS] for indices in mentions]
        self.bank_nouns = torch.tensor(padded, dtype=torch.long, device=self.device)

    @torch.no_grad()
    def estimate_content(self, features: Features, max_noun_count: int | None = None) -> ImageContent:
        """With `max_noun_count`, presence is estimated only for that many nouns, the most similar to each image."""
        image = self.model.encode_image(features)
        region_similarity = (image.aligned_regions @ self.category_vectors.T).topk(6, 1).values.mean(1)
        similarity = image.aligned_image @ self.category_vectors.T + 0.5 * region_similarity
        similarity = F.pad(similarity, (0, len(self.presence_questions.q) - similarity.shape[1]), value=-math.inf)
        order = similarity.argsort(descending=True)
        noun_ids, presence = order[:, :max_noun_count], torch.full_like(similarity, UNCHECKED_PRESENCE)
        presence.scatter_(1, noun_ids, self._estimate_presence(image, noun_ids))
        return ImageContent(image.aligned_image, order.argsort(), presence)

    def sample_questions(self, content: ImageContent, count: int) -> Tensor:
        """(images, count) distinct ids of the question table, followed by PADDING_ID if there are too few."""
        candidates = self._sample_templates(content, OVERSAMPLING * count)
        if len(self.bank_ids):
            templates = _take_distinct(candidates, round(count * TEMPLATE_FRACTION))
            candidates = torch.cat([templates, self._sample_bank(content, OVERSAMPLING * count), candidates], 1)
        return _take_distinct(candidates, count)

    def _estimate_presence(self, image: ImageEncoding, noun_ids: Tensor) -> Tensor:
        answer_index = self.vocabulary.answer_index
        questions = QuestionEncoding._make(x[noun_ids] for x in self.presence_questions)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=supports_bf16(self.device)):
            scores = self.model.compute_scores(self.model.fuse(image, questions))
        # A vocabulary that lacks both answers gives 0.5 for every noun.
        return (scores[..., answer_index.get("yes", 0)] - scores[..., answer_index.get("no", 0)]).float().sigmoid()

    def _sample_templates(self, content: ImageContent, count: int) -> Tensor:
        ranks, presence = content.similarity_ranks, content.presence
        noun_weights = {
            "top": (ranks == 0).float(),
            "similar": (-ranks.float()).exp(),
            "present": presence**4 + 1e-6,
            "uncertain": presence * (1 - presence) + 0.002,
            "uniform": torch.ones_like(presence),
        }
        cycles = []
        for kind, distribution in TEMPLATE_CYCLE:
            nouns = torch.multinomial(noun_weights[distribution], -(-count // len(TEMPLATE_CYCLE)), replacement=True)
            cycles.append(self.template_ids[kind][nouns * VARIANT_COUNT + torch.randint_like(nouns, VARIANT_COUNT)])
        return torch.stack(cycles, 2).flatten(1)

    def _sample_bank(self, content: ImageContent, count: int) -> Tensor:
        """One question from each of up to `count` similar groups, in a weighted random order."""
        similarity = content.aligned_image @ self.group_vectors.T
        nearest = similarity.topk(min(similarity.shape[1], 4 * count)).indices
        nearest = nearest.gather(1, torch.rand(nearest.shape, device=self.device).argsort())
        groups = nearest.repeat(1, -(-count // nearest.shape[1]))[:, :count]
        rows = self.group_starts[groups] + torch.randint_like(groups, 2**31) % self.group_sizes[groups]
        # A question about an absent object teaches little, so its weight is low. Index -1 selects the appended 1.
        presence = F.pad(content.presence, (0, 1), value=1)
        presence = presence[torch.arange(len(rows), device=self.device)[:, None, None], self.bank_nouns[rows]]
        weights = 0.01 + (2 * presence.amin(-1)).clamp(max=1) ** 2
        return self.bank_ids[rows.gather(1, torch.multinomial(weights, count))]

    def _embed_texts(self, texts: Sequence[Sequence[str]]) -> Tensor:
        """A unit vector for each text: the sum of its distinct words' aligned vectors, weighted by IDF."""
        word_vectors = self.model.question_encoder.word_vectors[:, : self.model.config.aligned].cpu()
        bags = [sorted({self.vocabulary.word_index.get(word, UNKNOWN_INDEX) for word in text}) for text in texts]
        word_ids = torch.tensor([word_id for bag in bags for word_id in bag], dtype=torch.long)
        weights = (len(bags) / (word_ids.bincount()[word_ids] + len(bags) / 200)).log1p()
        offsets = torch.tensor([0, *map(len, bags)]).cumsum(0)[:-1]
        sums = F.embedding_bag(word_ids, word_vectors, offsets, mode="sum", per_sample_weights=weights)
        return F.normalize(sums, dim=-1).to(self.device)


def _take_distinct(ids: Tensor, count: int) -> Tensor:
    """The first `count` distinct ids of each row other than PADDING_ID, in their order, then padding."""
    sorted_ids, order = ids.sort(stable=True)
    is_repeat = F.pad(sorted_ids[:, 1:] == sorted_ids[:, :-1], (1, 0))
    ids = ids.scatter(1, order, sorted_ids.masked_fill(is_repeat, PADDING_ID))
    return ids.gather(1, (ids == PADDING_ID).byte().argsort(stable=True)[:, :count])


def _list_words(row: Row) -> list[str]:
    return row.words + (tokenize(row.top_answer) if row.target else [])


def _find_options(row: Row) -> tuple[str, ...]:
    """The permitted answers of an either/or question: its own unigrams and bigrams."""
    if "or" not in row.words or not row.target:
        return ()
    phrases = (*row.words, *map(" ".join, pairwise(row.words)))
    return phrases if row.top_answer in phrases else ()


def _find_nouns(bank: Sequence[Row]) -> dict[str, str]:
    """Maps words for objects to their singular: the nouns of the templates, and those that `bank` often counts."""
    counted = Counter(match[1] for row in bank if (match := COUNTING_PATTERN.match(" ".join(row.words))))
    frequencies = Counter(word for row in bank for word in row.words)
    rare_words = [word for word, count in frequencies.items() if count < len(bank) / 200]  # not "color" or "picture"
    nouns = [*CATEGORY_BY_NOUN, *(word for word in rare_words if counted[pluralize(word)] >= 5)]
    pronouns = dict.fromkeys(["he", "his", "she", "her"], "person")
    return {word: noun for noun in nouns for word in (noun, pluralize(noun))} | pronouns
