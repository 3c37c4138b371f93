"""Removes the asker's remarks around a question, which the model would take as part of it."""

import re

from .phrases import PHOTO
from .segmentation import QUESTION_OPENING, is_question
from .tokenizer import tokenize

REMARK_OPENING = r"(?:i|we|my|our|this is)\b"
RUN_ON_PATTERN = re.compile(
    rf"(?<![^.!?])(\s*{REMARK_OPENING}[^,.!?]*)(?:,| and| but)\s+(?!who|which)(?=(?:{QUESTION_OPENING})s?\b)", re.I
)
# These patterns match tokens joined by spaces. A guess or an alternative belongs to the question.
REMARK_PATTERN = re.compile(rf"(?!.*\b(?:or|think|thought|believe|bet|guess|says?|said)\b){REMARK_OPENING}")
REFERENT_PATTERN = re.compile(rf"\b(?:(?:the|an?|my|our) (?!{PHOTO}s?\b)|(?!this\b)\w{{3,}}s\b)")  # or a plural
PHOTO_AS_OBJECT_PATTERN = re.compile(r"(?:i|we) (?:\w+ ){1,2}th(?:is|ese) (?:in|on|at|near|from)\b")  # "I saw this in…"
ANAPHOR_PATTERN = re.compile(
    r"\b(?:its?|they|them|their|he|him|his|she|her|ones?|other|many are|(?:this|that|these|those|any|many)$)\b"
    r"|^\w+ \w+$"  # "what breed" has no subject of its own
)


def separate_remark(text: str) -> str:
    """Makes a sentence of a remark that runs into the question: "I took this in May, is it sunny?"."""
    return RUN_ON_PATTERN.sub(r"\1; ", text)


def remove_remarks(sentences: list[str]) -> list[str]:
    """Keeps a remark that the question may refer to: "This is my cat. Is it asleep?"."""
    if len(sentences) < 2 or not (questions := list(filter(is_question, sentences))):
        return sentences
    has_anaphor = ANAPHOR_PATTERN.search(" ".join(tokenize(" ".join(questions))))

    def is_removable(sentence: str) -> bool:
        tokens = " ".join(tokenize(sentence))
        is_remark = REMARK_PATTERN.match(tokens) and not sentence.endswith("?") and sentence not in questions
        has_referent = REFERENT_PATTERN.search(tokens) and not PHOTO_AS_OBJECT_PATTERN.match(tokens)
        return bool(is_remark) and not (has_anaphor and has_referent)

    return [sentence for sentence in sentences if not is_removable(sentence)]
