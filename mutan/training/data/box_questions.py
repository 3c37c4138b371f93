"""Counting questions with exact answers, from object boxes."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ...tables.reader import read_records
from ...text.tokenizer import tokenize
from ..labeling.templates import COUNT_TEMPLATE, fill_template
from .records import Row

MIN_BOX_AREA = 0.004  # a category is counted only if each of its boxes covers this fraction of the image
MAX_COUNT = 10


class Box(NamedTuple):
    """In fractions of the image's size."""

    label: str
    center_x: float
    center_y: float
    width: float
    height: float


def read_boxes(path: Path, images: Collection[str]) -> Iterator[tuple[str, list[Box]]]:
    """The name and boxes of each of `images` that occurs in `path`."""
    for location, record in read_records(path, allow_csv=False):
        try:
            if record["image"] in images:
                yield record["image"], [Box(str(label), *map(float, box)) for label, *box in record["objects"]]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f'{location}: expected "image" and "objects", a list of [label, cx, cy, w, h].') from error


def generate_counting_rows(path: Path, images: Collection[str], rng: random.Random) -> list[Row]:
    """Up to three questions on each of `images` that has boxes in `path`, and for a quarter one whose answer is 0."""
    rows: list[Row] = []
    previous_categories: list[str] = []
    for image, boxes in read_boxes(path, images):
        areas = defaultdict(list)
        for box in boxes:
            areas[box.label].append(box.width * box.height)
        countable = [
            name for name, box_areas in areas.items() if min(box_areas) >= MIN_BOX_AREA and len(box_areas) <= MAX_COUNT
        ]
        categories = [
            name for name in rng.sample(countable, min(3, len(countable))) if len(areas[name]) > 1 or rng.random() < 0.5
        ]
        if previous_categories and rng.random() < 0.25 and (absent := rng.choice(previous_categories)) not in areas:
            categories.append(absent)
        for name in categories:
            question = fill_template(COUNT_TEMPLATE, name, rng).question
            rows.append(Row(image, question, tokenize(question), {str(len(areas[name])): 1.0}))
        previous_categories += countable
    return rows
