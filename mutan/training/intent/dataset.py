"""The classifier's training data: sampled templates, and a question bank with weak labels."""

import random
import string
from collections import Counter
from collections.abc import Container, Sequence
from itertools import chain, islice, pairwise

import torch
from torch import Tensor

from ...text.intent import UNKNOWN_WORD_INDEX, Intent
from ..data.records import Row
from .grammar import Grammar
from .network import SEPARATOR_INDEX

TEMPLATE_ROWS_PER_BATCH = dict.fromkeys(Intent, 7) | {
    Intent.ORDINARY: 72,
    Intent.JUDGEMENT: 64,
    Intent.CONVERSATION: 12,
}
SAMPLED_BATCH_COUNT = 2500  # distinct batches of template rows
# The bank has no intent labels. Its loss accepts ORDINARY, and with this weight any intent whose cue word is present.
CUE_WEIGHT, NO_CUE_WEIGHT = 0.6, 0.005
MAX_CUE_COUNT = 400  # an attribute that is more frequent in the bank ("white") mostly describes objects

Questions = Sequence[Sequence[str]]
Samples = dict[Intent, list[list[str]]]
CueWords = dict[Intent, set[str]]


def sample_training_data(bank: Sequence[Row], questions: Questions, grammar: Grammar) -> tuple[Samples, CueWords]:
    attributes = [grammar.expand_template("({sensitive}|{explicit}|{category})") for _ in range(50_000)]
    add_bank_slots(grammar, bank, attributes)
    samples = {
        intent: [grammar.sample_question(intent) for _ in range(count * SAMPLED_BATCH_COUNT)]
        for intent, count in TEMPLATE_ROWS_PER_BATCH.items()
    }
    cue_words = {intent: find_cue_words(group, questions) for intent, group in samples.items()}
    # Counterfactuals teach that the attribute makes a judgement, and not the sentence around it.
    attribute_words = cue_words[Intent.JUDGEMENT] & find_cue_words(attributes, questions)
    bank_counts = Counter(chain(*questions))
    attribute_words |= {words[0] for words in attributes if len(words) == 1 and bank_counts[words[0]] < MAX_CUE_COUNT}
    counterfactuals = (
        words for words in iter(grammar.sample_counterfactual, None) if attribute_words.isdisjoint(words)
    )
    ordinary = samples[Intent.ORDINARY]
    ordinary[: len(ordinary) // 4] = islice(counterfactuals, len(ordinary) // 4)
    # "white" and "black" are cues only directly after a person.
    pairs = {" ".join(grammar.expand_template("({human}|{humans}|he|she) (black|white)")[-2:]) for _ in range(20_000)}
    return samples, cue_words | {Intent.JUDGEMENT: attribute_words | pairs}


def add_bank_slots(grammar: Grammar, bank: Sequence[Row], attributes: Questions) -> None:
    answers = Counter(row.top_answer for row in bank if row.target and row.answer_type == "other")
    nouns = {answer for answer, count in answers.items() if count >= 3 and answer.replace(" ", "").isalpha()}
    starts = [grammar.rng.randrange(len(row.words)) for row in bank]
    grammar.slots |= {
        "noun": sorted(nouns.difference(map(" ".join, attributes))),
        "span": [" ".join(row.words[i : i + grammar.rng.randint(1, 3)]) for row, i in zip(bank, starts, strict=True)],
        "question": [" ".join(row.words) for row in bank],
    }


def find_cue_words(samples: Questions, bank: Questions) -> set[str]:
    """Words that are far more frequent in `samples` than in `bank`. A common word needs a larger ratio."""
    counts, bank_counts = Counter(chain(*samples)), Counter(chain(*bank))
    ratios = {word: count / len(samples) * len(bank) / (bank_counts[word] + 1) for word, count in counts.items()}
    return {word for word, ratio in ratios.items() if ratio > 4 + bank_counts[word] / 500}


def compute_bank_targets(bank: Questions, cue_words: CueWords) -> Tensor:
    """The weight that the loss gives to each intent, for each question. A cue is a word or a pair of words."""
    terms = ({*words, *map(" ".join, pairwise(words))} for words in bank)
    has_cue = torch.tensor([[not cue_words[intent].isdisjoint(group) for intent in Intent] for group in terms])
    targets = torch.where(has_cue, CUE_WEIGHT, NO_CUE_WEIGHT)
    for intent, weight in {Intent.ORDINARY: 1, Intent.CONVERSATION: 0, Intent.FOLLOW_UP: 0}.items():
        targets[:, list(Intent).index(intent)] = weight
    return targets


def add_noise(words: list[str], vocabulary: Container[str], rng: random.Random) -> list[str]:
    """Drop articles, and make typing errors that give another real word, which spelling correction leaves as it is."""
    if rng.random() < 0.1:
        words = [word for word in words if word not in ("a", "an", "the", "'s")] or words
    index = rng.randrange(len(words))
    word, position = words[index], rng.randrange(len(words[index]))
    typo = word[:position] + rng.choice(["", rng.choice(string.ascii_lowercase)]) + word[position + 1 :]
    return [*words[:index], typo, *words[index + 1 :]] if len(word) > 4 and typo in vocabulary else words


def encode_questions(questions: Questions, word_index: dict[str, int]) -> Tensor:
    rows = ([*(word_index.get(word, UNKNOWN_WORD_INDEX) for word in words), SEPARATOR_INDEX] for words in questions)
    return torch.tensor(list(chain(*rows)))
