"""Reads a row's answers from `answer`, `answers` or `scores`, as JSON values or as the text of CSV cells."""

import ast
import difflib
import json
import math
import re
import statistics
from functools import lru_cache
from typing import Any

from ...errors import InputError
from ...text.answers import normalize_answer

ANSWER_KEYS = ("answer", "answers", "scores")
SINGLE_ANSWER_KEY_PATTERN = re.compile(r"answer(?:[_.]?\d+)?")  # also "answer_2", for one column per annotator


def parse_answer_fields(fields: dict[str, Any]) -> tuple[list[str], dict[str, float]]:
    """The typed answers and the scores in the output of `normalize_fields`."""
    answers, scores = _parse_answer_list(fields.get("answers", [])), _parse_scores(fields.get("scores", {}))
    single_answers = [_parse_answer(key, fields[key]) for key in fields if SINGLE_ANSWER_KEY_PATTERN.fullmatch(key)]
    if answers and single_answers:
        modes = statistics.multimode(map(normalize_answer, answers))
        if any(normalize_answer(answer) not in modes for answer in single_answers):
            raise InputError(f'"answer" {single_answers!r:.60} disagrees with "answers" {answers!r:.60}. Keep one.')
    if not (answers or single_answers or scores):
        for key in fields:
            if intended_key := _find_similar_key(key):
                raise InputError(f'"{key}" is not read, so the row has no answer. Rename it to "{intended_key}".')
    return answers or single_answers, scores


def _parse_answer(key: str, value: Any) -> str:
    if type(value) not in (str, int, float) or value != value:
        raise InputError(f'"{key}" must hold text or a number for each answer, got {value!r:.60}.')
    return str(value).strip()


def _parse_answer_list(value: Any) -> list[str]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _parse_literal("answers", value)
    elif isinstance(value, str):
        if len(items := re.split(r"[;|]", value)) == 1 and re.search(r",(?!\d{3}\b)", value):
            raise InputError(
                f'"answers" is {value!r:.60}, which may be one answer or several. '
                'Separate answers with ";" or "|", or name the column "answer" to read each cell as one.'
            )
        value = items
    items = value if isinstance(value, list) else [value]
    return list(filter(None, (_parse_answer("answers", item) for item in items)))


def _parse_scores(value: Any) -> dict[str, float]:
    scores = _parse_literal("scores", value) if isinstance(value, str) else value
    if not isinstance(scores, dict) or not all(
        type(answer) is str and type(score) in (int, float) and 0 <= score < math.inf
        for answer, score in scores.items()
    ):
        raise InputError(f'"scores" must map each answer to a number of 0 or more, got {scores!r:.60}.')
    return scores


def _parse_literal(key: str, text: str) -> Any:
    """A cell holds JSON, or the Python literal that pandas writes."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            if not re.search(r"'\s+'(?![,\]])", text):  # NumPy's ['a' 'b'] would be concatenated into one answer
                return ast.literal_eval(text.strip())
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            pass
    raise InputError(f'"{key}" is not valid JSON: {text!r:.60}.')


@lru_cache(1024)
def _find_similar_key(key: str) -> str | None:
    matches = difflib.get_close_matches(key, ANSWER_KEYS, n=1, cutoff=0.82)
    return matches[0] if matches and key not in ANSWER_KEYS else None
