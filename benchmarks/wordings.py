"""Accuracy on other wordings of a question, as typed and as rewritten, against object boxes."""

import argparse
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import mutan
from mutan.engine import QuestionInput
from mutan.text.tokenizer import tokenize
from mutan.training.data.box_questions import Box, read_boxes
from mutan.training.data.images import list_image_names
from mutan.training.labeling.templates import expand_template, pluralize

from .photos import iterate_cached_photos
from .spatial import find_clear_sides, find_single_animal

MIN_PRESENT_AREA, MIN_COUNTED_AREA, MAX_COUNT = 0.05, 0.01, 5
# The first wording of each suite is the plain one. The fields are those of `expand_template`.
WORDINGS = {
    "presence": [
        "Is there {ax}?",
        "Is there {ax} or not?",
        "Yes or no: is there {ax}?",
        "Check if there is {ax}",
        "That's {ax}, right?",
        "Are there one or more {xs}?",
        "I took this on holiday. Is there {ax}?",
    ],
    "count": ["How many {xs}?", "Count the {xs}", "Number of {xs}?", "# of {xs}?", "Total {xs}?"],
    "side": [
        "Which side is the {x} on?",
        "Where is the {x}, left or right?",
        "Can you see which side the {x} is on?",
    ],
    "animal": ["What is in this photo?", "Describe this photo", "Caption this", "Can you identify this?"],
}


def generate_cases(boxes: Sequence[Box], labels: set[str], rng: random.Random) -> Iterator[tuple[str, str, str]]:
    """The suite, the noun and the expected answer of each question about one photo."""
    areas = defaultdict(list)
    for box in boxes:
        areas[box.label].append(box.width * box.height)
    if large_labels := [label for label in areas if max(areas[label]) >= MIN_PRESENT_AREA]:
        yield "presence", rng.choice(large_labels), "yes"
        yield "presence", rng.choice(sorted(labels - areas.keys())), "no"
    for label, label_areas in areas.items():
        if min(label_areas) >= MIN_COUNTED_AREA and len(label_areas) <= MAX_COUNT:
            yield "count", label, str(len(label_areas))
    yield from (("side", label, side) for label, side in find_clear_sides(boxes))
    if animal := find_single_animal(boxes):
        yield "animal", animal, animal


def answer_as_typed(vqa: mutan.VQA, photo: mutan.Photo, questions: Sequence[str]) -> list[str]:
    inputs = [QuestionInput(photo, tokenize(question)) for question in questions]
    outputs = vqa.engine.score_questions(inputs, vqa.engine.create_rank_mask(None))
    return [vqa.answers[int(output.probabilities.argmax())] for output in outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boxes", type=Path, help="in the format of `mutan train --boxes`")
    parser.add_argument("--photos", type=Path, required=True, help="photos that the weights were not trained on")
    parser.add_argument("--cache", type=Path, default=Path("runs/cache"))
    options = parser.parse_args()

    vqa, rng = mutan.load(), random.Random(0)
    boxes = dict(read_boxes(options.boxes, set(list_image_names(options.photos))))
    labels = {box.label for group in boxes.values() for box in group}
    results: dict[str, list[list[bool]]] = {wording: [] for group in WORDINGS.values() for wording in group}
    for name, photo in iterate_cached_photos(vqa, options.photos, list(boxes), options.cache):
        for suite, noun, expected in generate_cases(boxes[name], labels, rng):
            questions = expand_template("|".join(WORDINGS[suite]), noun, rng)
            rewritten = (answer.text for answer in vqa.ask(photo, questions))
            for wording, *texts in zip(WORDINGS[suite], answer_as_typed(vqa, photo, questions), rewritten, strict=True):
                results[wording].append([text in (expected, pluralize(expected)) for text in texts])

    print(f"{'Wording':44} As typed Rewritten Questions")
    for wording, rows in results.items():
        if rows:
            as_typed, as_rewritten = map(statistics.fmean, zip(*rows, strict=True))
            print(f"{wording:44} {as_typed:8.0%} {as_rewritten:9.0%} {len(rows):9}")


if __name__ == "__main__":
    main()
