"""How many answers survive one typing error in the longest word, and what correction does to the unedited questions."""

import argparse
import random
import re
import string
from collections import Counter
from pathlib import Path

import mutan
from mutan.text.tokenizer import tokenize
from mutan.training.data.records import group_by_image, read_rows

from .photos import iterate_cached_photos


def insert_typos(question: str, rng: random.Random) -> dict[str, str]:
    """`question` with each kind of error at a uniformly random position of its longest word."""
    word = max(re.finditer(r"[A-Za-z]+", question), key=lambda match: len(match[0]))
    index = rng.randrange(word.start(), max(word.start() + 1, word.end() - 1))
    letter = rng.choice(string.ascii_lowercase.replace(question[index].lower(), ""))
    head, tail = question[:index], question[index:]
    return {
        "omitted letter": head + tail[1:],
        "transposed letters": head + tail[1::-1] + tail[2:],
        "wrong letter": head + letter + tail[1:],
        "extra letter": head + tail[0] + letter + tail[1:],
    }


def try_ask(vqa: mutan.VQA, photo: mutan.Photo, question: str) -> mutan.Answer | None:
    try:
        return vqa.ask(photo, question)
    except mutan.InputError:
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="questions that the lexicon was not built from")
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Path("runs/cache"))
    parser.add_argument("--limit", type=int, help="the number of photos")
    options = parser.parse_args()

    vqa, rng, groups = mutan.load(), random.Random(0), group_by_image(read_rows([options.data]))
    question_count, survivor_counts = 0, Counter[str]()
    for name, photo in iterate_cached_photos(vqa, options.photos, list(groups)[: options.limit], options.cache):
        for row in groups[name]:
            if not (expected := try_ask(vqa, photo, row.question)):
                continue
            if tokenize(expected.question) != row.words:
                print(f"Rewritten: {row.question} → {expected.question}")
            question_count += 1
            for kind, question in insert_typos(row.question, rng).items():
                actual = try_ask(vqa, photo, question)
                survivor_counts[kind] += actual is not None and actual.text == expected.text
    for kind, count in [*survivor_counts.items(), ("mean", survivor_counts.total() / len(survivor_counts))]:
        print(f"{kind}: {count / question_count:.1%} of {question_count} answers are unchanged")


if __name__ == "__main__":
    main()
