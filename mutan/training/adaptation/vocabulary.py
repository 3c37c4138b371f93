"""Adds the user's words and answers to a frozen model, without a change to its scores for the existing ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch

from ...checkpoint import Checkpoint
from ...model import MutanVQA
from ...text.lexicon import load_lexicon
from ...text.tokenizer import Vocabulary
from ...text.word_table import WordTable


def add_words_and_answers(checkpoint: Checkpoint, words: Iterable[str], answers: Iterable[str]) -> Checkpoint:
    """A copy of `checkpoint`, without its adapter, whose vocabulary also has `words` and `answers`.

    A word gets the vector that inference already gives it, which is that of the unknown word for a name. An answer
    gets the mean of all answers' weights, so its centered terms are 0 and those of the others do not change.
    """
    known, config = checkpoint.vocabulary, checkpoint.model.config
    new_words, new_answers = _list_missing(words, known.words), _list_missing(answers, known.answers)
    state = {name: t for name, t in checkpoint.model.state_dict().items() if not name.startswith("adapter.")}
    table = WordTable(load_lexicon(), known, state["question_encoder.word_vectors"], config.aligned)
    word_rows = [*range(len(known.words)), *map(table.find_row, new_words)]
    state["question_encoder.word_vectors"] = table.vectors[word_rows].half()
    for name in ("answer_vectors", "fusion.Wo.weight", "fusion.Wo.bias"):
        direct, shared = state[name].tensor_split([len(known.answers)])
        state[name] = torch.cat([direct, direct.mean(0).expand(len(new_answers), *direct.shape[1:]), shared]).half()
    vocabulary = Vocabulary([*known.words, *new_words], [*known.answers, *new_answers])
    model = MutanVQA(config, len(vocabulary.words), len(vocabulary.answers))
    model.load_state_dict(state)
    return replace(checkpoint, model=model.eval().requires_grad_(False), vocabulary=vocabulary)


def _list_missing(items: Iterable[str], existing: Sequence[str]) -> list[str]:
    return sorted(set(items).difference(existing))
