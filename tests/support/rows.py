"""Rows and JSON Lines files for tests."""

import json

from mutan.text.tokenizer import tokenize
from mutan.training.data.records import Row


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def create_row(image, question, answer, answer_type="other"):
    return Row(image, question, tokenize(question), {answer: 1.0} if answer else {}, (), answer_type)
