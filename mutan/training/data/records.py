"""Questions and answers from tables or the official VQA files. docs/tables.md gives the formats."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...image import resolve_photo_name
from ...tables.columns import normalize_fields
from ...tables.reader import read_records
from ...text.answers import YES_NO
from ...text.fillers import remove_fillers
from ...text.rewriting import rewrite_question
from ...text.tokenizer import check_question_length, tokenize_question
from ..evaluation.metrics import TYPE_WEIGHTS, compute_vqa_score, normalize_answer
from .answer_fields import parse_answer_fields


@dataclass(frozen=True, slots=True)
class Row:
    image: str
    question: str
    words: list[str]
    target: dict[str, float]  # normalized answer → weight, summing to 1; empty for a question without answers
    answers: Sequence[str] = ()  # as annotated; empty for a row of scores
    answer_type: str = "other"
    question_id: int | str | None = None
    scores: Mapping[str, float] = field(default_factory=dict)  # relative weights by typed answer; empty with `answers`

    @property
    def top_answer(self) -> str:
        return max(self.target, key=self.target.__getitem__)

    def score_prediction(self, prediction: str) -> float:
        """The VQA score against the annotated answers, or agreement with the top answer of a row of scores."""
        return compute_vqa_score(prediction, self.answers or [self.top_answer])


def group_by_image(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.image].append(row)
    return groups


def read_rows(paths: Sequence[Path], photo_directory: Path | None = None) -> list[Row]:
    """All rows of these files. Official question and annotation files are joined by question_id."""
    rows: list[Row] = []
    official: dict[str, list[tuple[Path, Any]]] = {"questions": [], "annotations": []}
    for path in paths:
        for location, record in read_records(path):
            if keys := [key for key in official if isinstance(record.get(key), list)]:
                official[keys[0]] += [(path, entry) for entry in record[keys[0]]]
            else:
                rows.append(_parse_row(record, location, photo_directory))
    if any(official.values()):
        rows += _join_official_files(official["questions"], official["annotations"], photo_directory)
    if not rows:
        raise InputError(f"There are no questions in {', '.join(map(str, paths))}.")
    return rows


def _parse_row(record: dict[str, Any], location: str, photo_directory: Path | None) -> Row:
    try:
        fields = normalize_fields(record)
        check_question_length(fields["question"])
        words = tokenize_question(rewrite_question(remove_fillers(fields["question"].strip())))
        answers, scores = parse_answer_fields(fields)
        if is_count := is_counting_question(words):
            answers = [re.sub(r"^(\d+)\.0+$", r"\1", answer) for answer in answers]  # a float column holds 2 as 2.0
        target = _compute_target(Counter(answers) or scores, is_count)
        top_answer = max(target, key=target.__getitem__, default="")
        inferred_type = "yes/no" if top_answer in YES_NO else "number" if top_answer.isdigit() else "other"
        if (answer_type := str(fields.get("answer_type", inferred_type)).strip().lower()) not in TYPE_WEIGHTS:
            raise InputError(f'"answer_type" is {answer_type!r}; it must be one of {", ".join(TYPE_WEIGHTS)}.')
    except InputError as error:
        raise InputError(f"{location}: {error}") from error
    image, question_id = fields["image"].strip(), fields.get("question_id")
    if photo_directory:
        image = resolve_photo_name(photo_directory, image)
    if isinstance(question_id, str) and re.fullmatch(r"[1-9][0-9]{0,17}", question_id):  # from a CSV cell
        question_id = int(question_id)
    typed_scores = {} if answers else target if scores.keys() == target.keys() else scores
    return Row(image, fields["question"], words, target, answers, answer_type, question_id, typed_scores)


def is_counting_question(words: Sequence[str]) -> bool:
    return words[:2] == ["how", "many"]


def canonicalize_answer(answer: str, is_count: bool) -> str:
    """The metric reads "none" as 0, but a visitor who asks for a brand should not be told "0"."""
    return "none" if answer.strip().lower() == "none" and not is_count else normalize_answer(answer)


def _compute_target(typed_weights: Mapping[str, float], is_count: bool) -> dict[str, float]:
    weights: dict[str, float] = {}
    for answer, weight in typed_weights.items():
        if weight and (name := canonicalize_answer(answer, is_count)):
            weights[name] = weights.get(name, 0) + weight
    total = math.fsum(weights.values())
    return {answer: weight / total for answer, weight in weights.items()}


def _join_official_files(
    questions: list[tuple[Path, Any]], annotations: list[tuple[Path, Any]], photo_directory: Path | None
) -> list[Row]:
    # COCO names a photo 000000000042.jpg or COCO_val2014_000000000042.jpg, depending on the year.
    files = (
        {
            int(f.stem[-12:]): str(f.relative_to(photo_directory))
            for f in photo_directory.rglob("*.jpg")
            if f.stem[-12:].isdigit()
        }
        if photo_directory
        else {}
    )
    records: dict[int, tuple[Path, dict[str, Any]]] = {}
    try:
        for path, entry in questions:
            image = files.get(entry["image_id"], f"{entry['image_id']:012d}.jpg")
            records[entry["question_id"]] = path, {**entry, "image": image}
        for path, entry in annotations:
            if entry["question_id"] not in records:
                raise InputError(f"{path} answers question {entry['question_id']}. Give its questions file too.")
            answers = [answer["answer"] for answer in entry["answers"]]
            records[entry["question_id"]][1].update(answers=answers, answer_type=entry.get("answer_type"))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not an official VQA file: an entry lacks {error}.") from error
    return [_parse_row(record, f"{path}, question {key}", None) for key, (path, record) in records.items()]
