"""The share of absent objects that the false premise check catches, and its false alarms, at each threshold."""

import argparse
import math
import random
from collections import defaultdict
from pathlib import Path

import numpy as np

import mutan
from mutan import presence
from mutan.text.lexicon import load_lexicon
from mutan.text.premises import PERSON, find_premises
from mutan.text.tokenizer import tokenize
from mutan.training.data.box_questions import read_boxes
from mutan.training.data.records import group_by_image, read_rows

from .photos import iterate_cached_photos

ABSENT_PER_PHOTO = 5


def score_questions(vqa: mutan.VQA, photo: mutan.Photo, questions: list[str]) -> list[float]:
    """Each question's lowest presence score. It is infinite if the parser finds no premise."""
    nouns = [[p.probe_noun for p in find_premises(tokenize(question), load_lexicon())] for question in questions]
    scores = vqa.score_presence(photo, sorted({noun for group in nouns for noun in group}))
    return [min((scores[noun] for noun in group), default=math.inf) for group in nouns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boxes", type=Path, help="JSON Lines of image and objects, as for training")
    parser.add_argument("--photos", type=Path, required=True, help="photos that the weights were not trained on")
    parser.add_argument("--questions", type=Path, help="people's questions on these photos, to count alarms on")
    parser.add_argument("--cache", type=Path, default=Path("runs/cache"))
    parser.add_argument("--probe-prefix", default=presence.PROBE_PREFIX)
    options = parser.parse_args()
    presence.PROBE_PREFIX = options.probe_prefix

    vqa, rng = mutan.load(), random.Random(0)
    boxes = dict(read_boxes(options.boxes, {path.name for path in options.photos.iterdir()}))
    rows = group_by_image(read_rows([options.questions]) if options.questions else [])
    labels = {box.label for group in boxes.values() for box in group}
    scores: dict[str, list[float]] = defaultdict(list)
    for name, photo in iterate_cached_photos(vqa, options.photos, list(boxes), options.cache):
        present = {box.label for box in boxes[name]}
        groups = {"absent": rng.sample(sorted(labels - present), ABSENT_PER_PHOTO)}
        for area in (0.05, 0.01, 0):
            groups[f"present ≥{area:.0%}"] = sorted({b.label for b in boxes[name] if b.width * b.height >= area})
        groups["no person"] = sorted({PERSON} - present)
        groups["person ≥1%"] = sorted({PERSON}.intersection(groups["present ≥1%"]))
        for group, nouns in groups.items():
            scores[group] += score_questions(vqa, photo, [f"What color is the {noun}?" for noun in nouns])
        if rows.get(name):
            scores["questions"] += score_questions(vqa, photo, [row.question for row in rows[name]])

    print("The share flagged. A present object's largest box covers at least the given share of the photo.")
    print("threshold", *(f"{f'{group} ({len(values)})':>19}" for group, values in scores.items()))
    for threshold in sorted({*np.arange(-2.5, 1.01, 0.125).tolist(), presence.MIN_PRESENCE_SCORE}):
        shares = (f"{np.mean(np.array(values) < threshold):19.1%}" for values in scores.values())
        print(f"{threshold:9.3f}", *shares, "← MIN_PRESENCE_SCORE" * (threshold == presence.MIN_PRESENCE_SCORE))


if __name__ == "__main__":
    main()
