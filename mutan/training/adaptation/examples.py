"""From rows to examples: one for each image and question, with the words that `ask` gives the model."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ...errors import InputError
from ...model.adapter import ANSWERS_PER_ROW
from ...text.answers import normalize_answer
from ...text.lexicon import load_lexicon
from ...text.parsing import QuestionParser
from ...text.tokenizer import WORD_PATTERN, Vocabulary, tokenize
from ..data.records import Row
from .wordings import list_paraphrases

MIN_TYPO_TARGET_COUNT = 200  # in VQA questions; a correction to a rarer word may well have altered a name


@dataclass(frozen=True)
class Example:
    row: Row
    words: tuple[str, ...]
    target: dict[str, float]  # by descending weight
    is_typed: bool  # whether a person gave one answer, as opposed to scores or answers that differ
    is_paraphrase: bool = False

    @property
    def answer(self) -> str:
        return next(iter(self.target))


def list_names(rows: Sequence[Row], vocabulary: Vocabulary) -> set[str]:
    """The words of `rows` that spelling correction must keep: those of typed answers, and all but evident typos."""
    lexicon = load_lexicon()
    parser = QuestionParser(lexicon, vocabulary.word_index)
    names = {word for row in rows if _is_typed(row) for word in tokenize(row.answers[0])}
    for question in {row.question for row in rows}:
        try:
            corrections = parser.parse_question(question).corrections
        except InputError:
            continue
        capitalized = {word.lower() for word in WORD_PATTERN.findall(question)[1:] if word[:2].istitle()}
        for typed, corrected in corrections.items():
            count = min((lexicon.counts.get(word, 0) for word in tokenize(corrected)), default=0)
            if typed in capitalized or count < MIN_TYPO_TARGET_COUNT:
                names.update(tokenize(typed))
    return names


def create_examples(
    rows: Sequence[Row], vocabulary: Vocabulary, names: set[str], image_files: Mapping[str, Path]
) -> tuple[list[Example], list[tuple[Row, str]]]:
    """The examples, and the rows that give none, each with the reason.

    Of several rows on one image and question, the last typed one is kept, else the last one.
    """
    parse_question = cache(QuestionParser(load_lexicon(), {*vocabulary.words, *names}).parse_question)
    spellings, skipped = _choose_spellings(rows), []
    groups: defaultdict[tuple[Path, tuple[str, ...]], list[Example]] = defaultdict(list)
    for row in rows:
        try:
            words = tuple(parse_question(row.question).words)
        except InputError as error:
            skipped.append((row, str(error)))
            continue
        best = spellings[_fold_answer(_get_best_answer(row))]
        target = {best: 1.0} if _is_typed(row) else _trim_target(row, best, vocabulary)
        groups[image_files[row.image], words].append(Example(row, words, target, _is_typed(row)))
    examples = {key: max(reversed(group), key=lambda example: example.is_typed) for key, group in groups.items()}
    for key, kept in examples.items():
        overridden = (other.row for other in groups[key] if other.is_typed and other.answer != kept.answer)
        skipped += [(row, f"A later row answers “{kept.answer}”.") for row in overridden]
    for (file, words), example in list(examples.items()):
        for paraphrase in list_paraphrases(words) if example.is_typed else []:
            examples.setdefault((file, paraphrase), replace(example, words=paraphrase, is_paraphrase=True))
    return list(examples.values()), skipped


def has_answer(row: Row) -> bool:
    """Normalization leaves no target for an answer such as "A"."""
    return bool(row.target) or _is_typed(row)


def _is_typed(row: Row) -> bool:
    return len(answers := set(map(_fold_answer, row.answers))) == 1 and "" not in answers


def _get_best_answer(row: Row) -> str:
    """Among several answers, only a spelling with capitals is kept. Models and VQA annotators write in lower case."""
    if _is_typed(row):
        return row.answers[0]
    capitalized = (answer for answer in row.answers or row.scores if answer != answer.lower())
    return next((answer for answer in capitalized if normalize_answer(answer) == row.top_answer), row.top_answer)


def _fold_answer(answer: str) -> str:
    return " ".join(answer.casefold().split())


def _choose_spellings(rows: Sequence[Row]) -> dict[str, str]:
    """The most frequent spelling of each best answer. "Yes" is the model's own "yes", which presence probes read."""
    counts = Counter((_is_typed(row), " ".join(_get_best_answer(row).split())) for row in rows)
    ascending = sorted(counts, key=lambda key: (key[0], counts[key]))  # a typed spelling wins over any other
    return {_fold_answer(answer): answer for _, answer in ascending} | {"yes": "yes", "no": "no"}


def _trim_target(row: Row, best: str, vocabulary: Vocabulary) -> dict[str, float]:
    """The best answer, spelled as `best`, and the next best that the vocabulary has."""
    (_, best_weight), *others = Counter(row.target).most_common()
    others = [(answer, weight) for answer, weight in others if answer in vocabulary.answer_index and answer != best]
    return dict([(best, best_weight), *others][:ANSWERS_PER_ROW])
