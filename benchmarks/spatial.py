"""Accuracy on sides and relations against object boxes, on photos that the weights were not trained on."""

import argparse
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

from PIL import Image

import mutan
from mutan.training.data.box_questions import Box, read_boxes
from mutan.training.data.images import list_image_names

ANIMALS = {"bear", "bird", "cat", "cow", "dog", "elephant", "giraffe", "horse", "sheep", "zebra"}
MIN_OBJECT_AREA, MIN_ANIMAL_AREA = 0.02, 0.1
MIN_SEPARATION = 0.7  # the distance between two centers, as a fraction of that at which the boxes touch
MAX_CENTER_DISTANCE = 0.06  # as a fraction of the width or the height
PART_SIZE = (320, 320)


class Axis(NamedTuple):
    center_field: str
    size_field: str
    sides: tuple[str, str]
    relations: tuple[str, str]
    side_template: str

    def get_extent(self, box: Box) -> tuple[float, float]:
        return getattr(box, self.center_field), getattr(box, self.size_field)


HORIZONTAL = Axis(
    "center_x", "width", ("left", "right"), ("to the left of", "to the right of"), "Which side is the {} on?"
)
VERTICAL = Axis("center_y", "height", ("top", "bottom"), ("above", "below"), "Is the {} at the top or the bottom?")


class Case(NamedTuple):
    suite: str
    question: str
    expected: str


def list_unique_boxes(boxes: Sequence[Box]) -> list[Box]:
    """The large objects that are the only one of their label."""
    counts = Counter(box.label for box in boxes)
    return [box for box in boxes if counts[box.label] == 1 and box.width * box.height >= MIN_OBJECT_AREA]


def find_clear_sides(boxes: Sequence[Box], axis: Axis = HORIZONTAL) -> Iterator[tuple[str, str]]:
    """The label and side of each unique object that lies within one half."""
    for box in list_unique_boxes(boxes):
        center, size = axis.get_extent(box)
        if abs(center - 0.5) >= size / 2:
            yield box.label, axis.sides[center > 0.5]


def generate_side_cases(boxes: Sequence[Box], axis: Axis) -> Iterator[Case]:
    for label, side in find_clear_sides(boxes, axis):
        yield Case(axis.side_template.format("X"), axis.side_template.format(label), side)
        for template in ("Is the {} on the {}?", "Is there a {} on the {}?"):
            for asked_side in axis.sides:
                expected = "yes" if asked_side == side else "no"
                yield Case(template.format("X", axis.sides[0]), template.format(label, asked_side), expected)


def generate_center_cases(boxes: Sequence[Box], axis: Axis) -> Iterator[Case]:
    for box, side in product(list_unique_boxes(boxes), axis.sides):
        if abs(axis.get_extent(box)[0] - 0.5) < MAX_CENTER_DISTANCE:
            yield Case(f"At the center: Is the X on the {axis.sides[0]}?", f"Is the {box.label} on the {side}?", "no")


def generate_relation_cases(boxes: Sequence[Box], axis: Axis) -> Iterator[Case]:
    """Each pair is asked about in both orders, so that a constant answer scores 50%."""
    for first, second in permutations(list_unique_boxes(boxes), 2):
        (first_center, first_size), (second_center, second_size) = map(axis.get_extent, (first, second))
        if abs(first_center - second_center) < MIN_SEPARATION * (first_size + second_size) / 2:
            continue
        for index, (side, relation) in enumerate(zip(axis.sides, axis.relations, strict=True)):
            is_true = index == (first_center > second_center)
            question = f"Is the {first.label} {relation} the {second.label}?"
            yield Case(f"Is the X {axis.relations[0]} the Y?", question, "yes" if is_true else "no")
            if axis is HORIZONTAL:
                question = f"Which is on the {side}, the {first.label} or the {second.label}?"
                yield Case("Which is on the left, the X or the Y?", question, (first if is_true else second).label)


def generate_composites(
    animals: Sequence[tuple[Path, str]], rng: random.Random
) -> Iterator[tuple[Image.Image, list[Case]]]:
    """Puts each photo beside one of another animal, and asks about both sides."""
    for first in animals:
        pair = [first, rng.choice([other for other in animals if other[1] != first[1]])]
        composite, cases = Image.new("RGB", (2 * PART_SIZE[0], PART_SIZE[1])), []
        for index, ((path, label), side) in enumerate(zip(pair, HORIZONTAL.sides, strict=True)):
            composite.paste(mutan.open_photo(path).resize(PART_SIZE), (index * PART_SIZE[0], 0))
            cases.append(Case("Two animals: What animal is on the left?", f"What animal is on the {side}?", label))
            cases.append(Case("Two animals: Which side is the X on?", HORIZONTAL.side_template.format(label), side))
        yield composite, cases


def find_single_animal(boxes: Sequence[Box]) -> str | None:
    """The label of the photo's animals, if they are of one species and one of them is large."""
    animals = [box for box in boxes if box.label in ANIMALS]
    is_clear = len({box.label for box in animals}) == 1 and max(b.width * b.height for b in animals) >= MIN_ANIMAL_AREA
    return animals[0].label if is_clear else None


def generate_photo_cases(photos: dict[Path, Sequence[Box]]) -> Iterator[tuple[Path | Image.Image, list[Case]]]:
    animals = [(path, label) for path, boxes in photos.items() if (label := find_single_animal(boxes))]
    for path, boxes in photos.items():
        generators = (generate_side_cases, generate_center_cases, generate_relation_cases)
        if cases := [c for axis in (HORIZONTAL, VERTICAL) for generate in generators for c in generate(boxes, axis)]:
            yield path, cases
    yield from generate_composites(animals, random.Random(0))
    yield from ((path, [Case("One animal: What animal is this?", "What animal is this?", x)]) for path, x in animals)


def is_match(answer: str, expected: str) -> bool:
    """An answer may be a plural, or the last word of a label such as "dining table"."""
    return answer in (expected, f"{expected}s", expected.split()[-1])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boxes", type=Path, help="in the format of `mutan train --boxes`")
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--weights")
    args = parser.parse_args(argv)

    vqa, names = mutan.load(args.weights), set(list_image_names(args.photos))
    other_ranks = [rank for rank, caption in enumerate(vqa.rank_captions) if caption.text != "location"]
    results = defaultdict(list)
    for image, cases in generate_photo_cases({args.photos / n: boxes for n, boxes in read_boxes(args.boxes, names)}):
        photo, questions = vqa.see(image), [case.question for case in cases]
        for case, *answers in zip(
            cases, vqa.ask(photo, questions), vqa.ask(photo, questions, other_ranks), strict=True
        ):
            results[case.suite].append([is_match(answer.text, case.expected) for answer in answers])
    for suite, rows in sorted(results.items()):
        accuracy, ablated_accuracy = map(statistics.fmean, zip(*rows, strict=True))
        print(f"{suite:44} {accuracy:6.1%} of {len(rows):<5} {ablated_accuracy:6.1%} without the location rank")


if __name__ == "__main__":
    main()
