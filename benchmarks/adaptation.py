"""What `mutan train --from` learns from typed rows, and what else it changes.

It types rows for some photos of a directory, adapts the shipped weights, and asks in the ways that visitors would.
The questions below are model-written, and the adapter's constants were chosen on others.
"""

import argparse
import io
import json
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from PIL import Image

import mutan
from mutan import cli
from mutan.image import find_photos

OTHER_PHOTO_COUNT = 20
# The typed question and its answer, which gets a number; other wordings; then different questions that look alike.
QUESTIONS = [
    (
        "What is the animal's name?|Biscuit",
        "whats this animal called|Name of the animal?|What is his name?|What do you call this animal?",
        "What is the animal eating?|What color is the animal?|What is the town's name?|Is this an animal?",
    ),
    (
        "How much is the poster?|$4.50 or",
        "What does this poster cost?|poster price?|How much is it?|How expensive is the poster?",
        "What is on the poster?|How old is the poster?|How much is the frame?|Is there a poster?",
    ),
    (
        "Which room was this taken in?|Suite",
        "What room was the photo taken in?|In which room was it taken?|Which room is this?|What room are we in?",
        "Which year was this taken in?|What is in the room?|Is the room tidy?|What color is the room?",
    ),
    (
        "Who made this?|Ana María",
        "Who made it?|Who was this made by?|Who is the maker?|Who created this?",
        "What is this made of?|Who is this?|Who bought this?|What is this?",
    ),
    (
        "What is Zuzu's favourite toy?|Ball",
        "what's zuzu's favorite toy|What is the favourite toy of Zuzu?|Which toy does Zuzu like?|Her favourite toy?",
        "What is Zuzu's favourite food?|Where is Zuzu?|What is Zuzu doing?|What color is the toy?",
    ),
]


def crop_randomly(image: Image.Image, fraction: float, rng: random.Random) -> Image.Image:
    left, top = (rng.random() * (1 - fraction) * side for side in image.size)
    return image.crop((left, top, left + fraction * image.width, top + fraction * image.height))


def create_copies(image: Image.Image, rng: random.Random) -> dict[str, Image.Image]:
    crop_randomly(image, 0.9, rng).resize((480, 360)).save(file := io.BytesIO(), "JPEG", quality=25)
    copies = {f"cropped to {size:.0%} of each side": crop_randomly(image, size, rng) for size in (0.85, 0.7, 0.55)}
    return copies | {
        "cropped to 90%, resized, JPEG quality 25": Image.open(file),
        "mirrored": image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    }


def create_rows(photos: list[Path], row_count: int) -> list[dict[str, str]]:
    rows = []
    for index in range(row_count):
        round_index, photo_index = divmod(index, len(photos))
        question, answer = QUESTIONS[(photo_index + round_index) % len(QUESTIONS)][0].split("|")
        rows.append({"image": photos[photo_index].name, "question": question, "answer": f"{answer} {index}"})
    return rows


def measure_recall(vqa: mutan.VQA, rows: list[dict[str, str]], photos: list[Path], others: list[Path]) -> None:
    rng, taught_answers, results = random.Random(0), {row["answer"] for row in rows}, defaultdict[str, list[bool]](list)
    variants = {typed.split("|")[0]: [group.split("|") for group in groups] for typed, *groups in QUESTIONS}

    def ask_questions(photo: mutan.Photo, questions: list[str]) -> list[mutan.Answer | None]:
        return [None if isinstance(a, mutan.InputError) else a for a in vqa.ask_batch(photo, questions)]

    for path in photos:
        photo = vqa.see(path)
        copies = {name: vqa.see(copy) for name, copy in create_copies(mutan.open_photo(path), rng).items()}
        for row in (row for row in rows if row["image"] == path.name):
            wordings, different = variants[row["question"]]
            cases = [("as typed", photo, [row["question"]]), ("in other words", photo, wordings)]
            cases += [(f"photo {name}", copy, [row["question"]]) for name, copy in copies.items()]
            for name, case_photo, questions in cases:
                answers = ask_questions(case_photo, questions)
                results[f"Its typed answer, {name}"] += [bool(a and a.text == row["answer"]) for a in answers]
            answers = ask_questions(photo, different)
            results["A typed answer to a different question"] += [bool(a and a.text in taught_answers) for a in answers]
    for path in others:
        for answer in filter(None, ask_questions(vqa.see(path), list(variants))):
            results["A typed answer on another photo"].append(answer.text in taught_answers)
            results["The same, and not unsure"].append(answer.text in taught_answers and not answer.unsure)
    for name, outcomes in results.items():
        print(f"{name}: {sum(outcomes)} of {len(outcomes)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a directory; photos of one kind, such as cats, are the hard case")
    parser.add_argument("--photo-count", type=int, default=8, help="the photos that get rows")
    parser.add_argument("--row-count", type=int, default=20, help=f"at most {len(QUESTIONS)} a photo")
    parser.add_argument("--from", dest="weights", default="weights")
    options = parser.parse_args()

    files = sorted(find_photos(options.photos))
    photos, others = files[: options.photo_count], files[options.photo_count :][:OTHER_PHOTO_COUNT]
    rows = create_rows(photos, options.row_count)
    with tempfile.TemporaryDirectory() as directory:
        Path(rows_file := f"{directory}/rows.json").write_text(json.dumps(rows))
        arguments = ["--photos", str(options.photos), "--from", options.weights, "--cache", f"{directory}/cache"]
        start = time.process_time()
        cli.main(["train", rows_file, *arguments, "--out", f"{directory}/weights"])
        print(f"Adapting took {time.process_time() - start:.0f} s of CPU time.")
        measure_recall(mutan.load(f"{directory}/weights"), rows, photos, others)


if __name__ == "__main__":
    main()
