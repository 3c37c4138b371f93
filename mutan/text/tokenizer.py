"""Normalizes and tokenizes questions, and maps tokens to indices of the word embedding table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..errors import InputError

MAX_WORDS = 40
MAX_CHARACTERS = 1000
PAD_INDEX, UNKNOWN_INDEX = 0, 1
SPECIAL_TOKENS = ("<pad>", "<unknown>")  # the first two tokens of every vocabulary

APOSTROPHE_TRANSLATION = str.maketrans(dict.fromkeys("’‘ʼ´`′＇", "'"))
WORD_PATTERN = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
IS_CONTRACTION_PATTERN = re.compile(r"\b(what|where|who|how|that|there)'?s\b|\b(it|he|she)'s\b")


def normalize_text(text: str) -> str:
    """Case-fold `text`, and remove accents, width variants and invisible format characters."""
    if text.isascii():
        return text.replace("`", "'").lower()
    return remove_marks(unicodedata.normalize("NFKD", text.translate(APOSTROPHE_TRANSLATION)).casefold())


def remove_marks(text: str) -> str:
    """Remove combining marks and invisible format characters."""
    return "".join(c for c in text if unicodedata.category(c) not in ("Cf", "Mn"))


def tokenize(text: str) -> list[str]:
    """Split `text` into words. "what's" becomes "what is", and a possessive 's is a separate token."""
    words: list[str] = []
    for word in WORD_PATTERN.findall(IS_CONTRACTION_PATTERN.sub(r"\1\2 is", normalize_text(text))):
        words += [word[:-2], "'s"] if word.endswith("'s") else [word]
    return words


def check_question_length(question: str) -> None:
    """Raise InputError unless `question` is text within the limits. The page shows these errors to visitors."""
    if not isinstance(question, str):
        raise InputError(f"question must be text (str), got {type(question).__name__}.")
    if len(question) > MAX_CHARACTERS:
        raise InputError(
            f"This question is too long: it has {len(question):,} characters. "
            f"The limit is {MAX_WORDS} words and {MAX_CHARACTERS:,} characters."
        )
    word_count = len(WORD_PATTERN.findall(normalize_text(question)))
    if word_count > MAX_WORDS:
        raise InputError(f"This question has {word_count} words. The limit is {MAX_WORDS}.")


def tokenize_question(question: str) -> list[str]:
    """Tokenize `question`. Raise InputError if it is empty or too long."""
    check_question_length(question)
    if not (words := tokenize(question)):
        raise InputError(f"Type a question about the photo, in up to {MAX_WORDS} words.")
    return words


@dataclass(frozen=True)
class Vocabulary:
    words: Sequence[str]
    answers: Sequence[str]

    @cached_property
    def word_index(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    @cached_property
    def answer_index(self) -> dict[str, int]:
        return {answer: i for i, answer in enumerate(self.answers)}

    def __contains__(self, word: object) -> bool:
        return word in self.word_index

    def encode(self, questions: Sequence[Sequence[str]]) -> list[list[int]]:
        """Return the token indices of each question, padded to the length of the longest."""
        length = max(map(len, questions))
        return [
            [self.word_index.get(w, UNKNOWN_INDEX) for w in words] + [PAD_INDEX] * (length - len(words))
            for words in questions
        ]
