"""Questions whose answers follow from existing rows, at no labeling cost.

"What color is the bus? red" also answers "Is the bus red or blue?" and "Is the bus blue?". The distractor is
another image's answer to the same pattern, so the wording alone does not reveal the answer.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence

from ...text.lexicon import add_article
from ...text.tokenizer import tokenize
from .records import Row

MIN_TOP_WEIGHT = 0.7  # of a row's top answer
THIS = r"(?:this|that|it|shown|pictured|in (?:the|this) (?:photo|picture|image))"
# A question, and how a statement of its answer begins. With `a`, the answer takes an article.
PATTERNS = [
    (re.compile(pattern), prefix)
    for pattern, prefix in [
        (r"what colou?r (is|are) (the(?: \S+){1,3})", r"\1 \2"),
        (r"what (is|are) (the \S+|he|she|they) doing", r"\1 \2"),
        (r"what (is|are) (the(?: \S+){1,2}) made of", r"\1 \2"),
        (r"what (is|are) (the \S+|he|she|they) (holding|riding)", r"\1 \2 \3 a"),
        (r"what (?:sport|game) (?:is being played|are they playing|is this)", "are they playing"),
        (rf"what (?:kind of |type of )?(?P<category>animal|room|vehicle|bird|dog|fruit|object) is {THIS}", "is this a"),
        (r"what is (?:this|that|it)|where is this", "is this a"),
        (r"what (?:season|time of day) is (?:it|this)", "is it"),
    ]
]


def generate_implied_rows(rows: Sequence[Row], rng: random.Random) -> list[Row]:
    rows_by_pattern: dict[tuple[str, str | None], list[tuple[Row, str]]] = defaultdict(list)
    for row in filter(_has_single_open_answer, rows):
        for pattern, prefix in PATTERNS:
            if match := pattern.fullmatch(" ".join(row.words)):
                # "What animal is this?" takes its distractors from animals, not from rooms.
                group = pattern.pattern, match.groupdict().get("category")
                rows_by_pattern[group].append((row, match.expand(prefix)))
    implied = []
    for members in rows_by_pattern.values():
        for row, prefix in members:
            distractor = rng.choice(members)[0].top_answer
            if not _get_stems(distractor) & _get_stems(" ".join(row.target)):
                implied.append(_create_row(row, prefix, distractor, rng))
    return implied


def _has_single_open_answer(row: Row) -> bool:
    if row.answer_type != "other" or not row.target:
        return False
    return row.target[row.top_answer] >= MIN_TOP_WEIGHT and " and " not in row.top_answer


def _get_stems(text: str) -> set[str]:
    return {word.rstrip("s") for word in text.split()}


def _create_row(row: Row, prefix: str, distractor: str, rng: random.Random) -> Row:
    format_option = add_article if prefix.endswith(" a") else str
    prefix = prefix.removesuffix(" a").replace("is this", rng.choice(["is this", "is it"]))
    first, second = rng.sample([row.top_answer, distractor], 2)
    if rng.random() < 0.5:
        question, answer = f"{prefix} {format_option(first)} or {format_option(second)}", row.top_answer
    else:
        question, answer = f"{prefix} {format_option(first)}", "yes" if first == row.top_answer else "no"
    return Row(row.image, question, tokenize(question), {answer: 1.0})
