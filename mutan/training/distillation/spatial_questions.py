"""Questions about a side of an image, answered from the teacher's labels of its two parts.

The teacher cannot tell left from right, but it can answer "What color is the dog?" about the left half. That is the
label of "What color is the dog on the left?" about the whole image, or about a composite that has this half on its
left. Sides are numbered 2 × axis + part, in the order of SIDES.
"""

import random
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ...text.tokenizer import Vocabulary
from ..labeling.question_sampler import ImageContent
from ..labeling.question_table import QuestionTable
from ..labeling.templates import CATEGORY_BY_NOUN, TeacherQuery, expand_template

SIDES = ("left", "right", "top", "bottom")
HORIZONTAL_LOCATIONS = ["on the {side}"] * 4 + ["on the {side} side", "to the {side}", "on the {side} side of {it}"]
VERTICAL_LOCATIONS = ["at the {side}"] * 2 + ["at the {side} of {it}", "in the {side} half", "on the {side}"]
WHICH_SIDE_TEMPLATES = [
    "Which side is the {x} on?|On which side of {it} is the {x}?|What side is the {x} on?"
    "|Is the {x} on the left or the right?|Is the {x} on the right or left?|Is the {x} on the left or right side?"
    "|Is the {x} on the right or on the left of {it}?|Which side of {it} is the {x} on?",
    "Is the {x} at the top or the bottom?|Is the {x} at the bottom or top of {it}?|Is the {x} on the top or bottom?",
]
# The teacher's prompt about one part, then wordings about the whole image. {at} is a location, such as "on the left".
LOCATED_TEMPLATES = {
    "identity": [
        "What is in the picture?|What is {at}?|What do you see {at}?|What can you see {at}?",
        "What is this?|What is {at}?|What is that {at}?|What is the thing {at}?",
    ],
    "presence": ["Is there {ax}?|Is there {ax} {at}?|Do you see {ax} {at}?|Are there any {xs} {at}?"],
    "count": ["How many {xs} are there?|How many {xs} are {at}?|How many {xs} are there {at}?"],
    "color": [
        "What color is the {x}?|What color is the {x} {at}?|What colour is the {x} {at}?|What color is the {side} {x}?"
        "|What color is the {category} {at}?"
    ],
    ("color", "person"): [
        "What color is the {x}'s shirt?|What color shirt is the {x} {at} wearing?"
        "|What color is the shirt of the {x} {at}?|What color is the {x} {at} wearing?"
    ],
    "category": ["What {category} is this?|What {category} is {at}?|What is the {category} {at}?"],
    ("category", "animal"): [
        "What animal is this?|What animal is {at}?|What is the animal {at}?|Which animal is {at}?"
        "|What kind of animal is {at}?"
    ],
    ("category", "person"): ["Who is in the picture?|Who is {at}?"],
    "detail": ["What kind of {x} is this?|What kind of {x} is {at}?", "Where is the {x}?|Where is the {x} {at}?"],
    ("detail", "animal"): ["What is the {x} doing?|What is the {x} {at} doing?|What is the animal {at} doing?"],
    ("detail", "person"): [
        *(f"What is the {{x}} {verb}?|What is the {{x}} {{at}} {verb}?" for verb in ("doing", "wearing", "holding")),
        "Is the {x} smiling?|Is the {x} {at} smiling?",
    ],
}
KINDS = ("presence", "color", "detail", "identity", "category", "count")
NOUNS = list(CATEGORY_BY_NOUN)
NOUN_COUNT = 3  # asked about in each image
PERSON = NOUN_COUNT  # the noun index of "person" in SLOTS
# The kind and the noun index of each question on a part. The first NOUN_COUNT ask for presence, and the next
# PRESUPPOSING_COUNT presuppose their noun.
SLOTS = [
    *(("presence", noun) for noun in range(NOUN_COUNT)),
    *(("color", noun) for noun in range(NOUN_COUNT)),
    *(("detail", noun) for noun in range(2)),
    *((kind, 0) for kind in ("identity", "category", "count")),
    ("count", PERSON),
]
PRESUPPOSING_COUNT = 5
VARIANT_COUNT, WORDING_COUNT = 4, 4
MAX_COUNT = 10


class SoftLabels(NamedTuple):
    query_ids: Tensor  # (..., questions)
    answer_ids: Tensor  # (..., questions, TOP_K)
    weights: Tensor  # (..., questions, TOP_K)

    def to_targets(self, answer_count: int) -> Tensor:
        """(all questions, answers)"""
        targets = self.weights.new_zeros(*self.query_ids.shape, answer_count)
        return targets.scatter_add_(-1, self.answer_ids, self.weights).flatten(0, -2)


class SpatialQuestions:
    """A template id stands for one kind, noun and variant."""

    def __init__(self, table: QuestionTable, vocabulary: Vocabulary) -> None:
        rng, prompts, located = random.Random(0), [], []
        for kind, noun, variant in product(KINDS, NOUNS, range(VARIANT_COUNT)):
            templates = LOCATED_TEMPLATES.get((kind, CATEGORY_BY_NOUN[noun])) or LOCATED_TEMPLATES[kind]
            for side, _ in product(SIDES, range(WORDING_COUNT)):
                prompt, *wordings = _expand_located(templates[variant % len(templates)], noun, side, rng)
                located.append(rng.choice(wordings))
            prompts.append(prompt)

        def add_questions(questions: list[str], *shape: int) -> Tensor:
            return table.add_queries(TeacherQuery(question, question) for question in questions).view(-1, *shape)

        cases = list(product(NOUNS, range(len(SIDES)), range(2 * WORDING_COUNT)))
        which_side = [rng.choice(expand_template(WHICH_SIDE_TEMPLATES[i // 2], noun, rng)) for noun, i, _ in cases]
        is_at = [_expand_located("Is the {x} {at}?", noun, SIDES[i], rng)[0] for noun, i, _ in cases]
        self.prompt_ids = add_questions(prompts)
        self.located_ids = add_questions(located, len(SIDES), WORDING_COUNT)
        self.which_side_ids = add_questions(which_side, len(SIDES), 2 * WORDING_COUNT)
        self.is_at_ids = add_questions(is_at, len(SIDES), 2 * WORDING_COUNT)

        def encode_answers(answers: Iterable[str]) -> Tensor:
            return torch.tensor([vocabulary.answer_index.get(answer, -1) for answer in answers], device=table.device)

        self.side_answer_ids, self.no_yes_ids = encode_answers(SIDES), encode_answers(["no", "yes"])
        self.count_answer_ids = encode_answers(map(str, range(2 * MAX_COUNT + 1)))
        slots = torch.tensor([(KINDS.index(kind), noun) for kind, noun in SLOTS], device=table.device)
        self.slot_kinds, self.slot_nouns = slots.T

    def sample_templates(self, content: ImageContent) -> Tensor:
        """(images, slots) template ids, about the noun most similar to each image and others that seem present."""
        top = content.similarity_ranks.argmin(1, keepdim=True)
        weights = (content.presence[:, : len(NOUNS)] ** 4 + 1e-6).scatter(1, top, 0)
        nouns = torch.cat([top, torch.multinomial(weights, NOUN_COUNT - 1)], 1)
        nouns = F.pad(nouns, (0, 1), value=NOUNS.index("person"))[:, self.slot_nouns]
        return (self.slot_kinds * len(NOUNS) + nouns) * VARIANT_COUNT + torch.randint_like(nouns, VARIANT_COUNT)

    def derive_labels(
        self, template_ids: Tensor, parts: SoftLabels, axes: Tensor, is_composite: Tensor, noun_presence: Tensor
    ) -> SoftLabels:
        """The labels (n, questions) of n images that consist of two parts along `axes`.

        `template_ids` and `parts` have the shape (n, 2, slots). `noun_presence` (n, 2, nouns) is the student's
        estimate for each part's source image, used where the parts of a composite were asked about different nouns.
        """
        sides = (2 * axes[:, None] + torch.arange(2, device=axes.device))[..., None]  # (n, 2, 1)
        nouns = get_noun_ids(template_ids[..., :NOUN_COUNT])
        presence = (parts.weights * (parts.answer_ids == self.no_yes_ids[1])).sum(-1)[..., :NOUN_COUNT]
        other_presence = noun_presence.flip(1).gather(2, nouns).where(is_composite[:, None, None], presence.flip(1))
        clarity = 2 * (presence * (1 - other_presence)) ** 2  # high if the noun is in this part only

        located_ids = _sample_wordings(self.located_ids[template_ids, sides])
        premise = F.pad(presence, (0, 1), value=1)[..., self.slot_nouns]
        premise[..., :NOUN_COUNT] = premise[..., NOUN_COUNT + PRESUPPOSING_COUNT :] = 1
        differs = parts.answer_ids[..., 0] != parts.answer_ids[..., 0].flip(1)  # only then does the side matter
        located = SoftLabels(located_ids, parts.answer_ids, parts.weights * (premise * (0.5 + differs))[..., None])

        which_side_ids = _sample_wordings(self.which_side_ids[nouns, sides])
        is_asked_side = torch.randint_like(nouns, 2)
        is_at_ids = _sample_wordings(self.is_at_ids[nouns, sides ^ (1 - is_asked_side)])
        top_k = parts.weights.shape[-1]
        groups = [
            located,
            _create_hard_labels(which_side_ids, self.side_answer_ids[sides].expand_as(nouns), clarity, top_k),
            _create_hard_labels(is_at_ids, self.no_yes_ids[is_asked_side], clarity / 2, top_k),
            _create_hard_labels(parts.query_ids[..., -1:], *self._sum_person_counts(parts, is_composite), top_k),
        ]
        return SoftLabels._make(torch.cat(field, 2).flatten(1, 2) for field in zip(*groups, strict=True))

    def _sum_person_counts(self, parts: SoftLabels, is_composite: Tensor) -> tuple[Tensor, Tensor]:
        """The answer ids and weights (n, 2, 1) of a composite's count. The halves of one image may split a person."""
        is_count = parts.answer_ids[:, :, -1, :1] == self.count_answer_ids[: MAX_COUNT + 1]
        total = is_count.byte().argmax(-1).sum(1)
        weight = (parts.weights[:, :, -1, 0] * is_count.any(-1)).prod(1) * is_composite
        return self.count_answer_ids[total].view(-1, 1, 1).expand(-1, 2, 1), weight.view(-1, 1, 1).expand(-1, 2, 1)


def get_noun_ids(template_ids: Tensor) -> Tensor:
    return template_ids // VARIANT_COUNT % len(NOUNS)


def _expand_located(template: str, noun: str, side: str, rng: random.Random) -> list[str]:
    locations = HORIZONTAL_LOCATIONS if side in SIDES[:2] else VERTICAL_LOCATIONS
    category = CATEGORY_BY_NOUN[noun].replace("scenery", "thing")
    return expand_template(template.replace("{at}", rng.choice(locations)), noun, rng, side=side, category=category)


def _sample_wordings(query_ids: Tensor) -> Tensor:
    """One random entry along the last axis."""
    return query_ids.gather(-1, torch.randint_like(query_ids[..., :1], query_ids.shape[-1])).squeeze(-1)


def _create_hard_labels(query_ids: Tensor, answer_ids: Tensor, weights: Tensor, top_k: int) -> SoftLabels:
    """One answer for each question. An answer id of -1, which is outside the vocabulary, gets no weight."""
    answer_ids, weights = answer_ids.clamp(min=0), weights * (answer_ids >= 0)
    return SoftLabels(query_ids, *(F.pad(x[..., None], (0, top_k - 1)) for x in (answer_ids, weights)))
