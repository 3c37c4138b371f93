"""English word lists and question statistics, independent of the checkpoint. scripts/build_lexicon.py writes them."""

import gzip
import json
from collections.abc import Container
from functools import cache
from pathlib import Path
from typing import Any

WORDS_FILE = Path(__file__).with_name("lexicon_data") / "words.json.gz"
CODES_FILE = WORDS_FILE.with_name("codes.safetensors")
BOUNDARY = ""  # the token before and after a question in `Lexicon.bigrams`
PLURAL_SUFFIXES = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("men", "man"))


class Lexicon:
    def __init__(self, content: dict[str, Any]) -> None:
        self.base_words: list[str] = content["base_words"]  # the vocabulary of the shipped weights
        self.coded_words: list[str] = content["coded_words"]  # one for each row of CODES_FILE
        self.misspellings = frozenset(content["misspellings"])  # those among `base_words`
        self.english_words = {*self.base_words, *self.coded_words, *content["rare_words"]}
        self.english_words -= self.misspellings
        self.foreign_words = frozenset(content["foreign_words"])
        self.counts: dict[str, int] = content["counts"]  # occurrences in VQA questions
        self.bigrams: dict[str, dict[str, int]] = content["bigrams"]
        self.object_nouns = frozenset(content["object_nouns"])  # animals, artifacts, food and plants
        self.person_nouns = frozenset(content["person_nouns"])
        self.nouns = frozenset(content["nouns"])  # words that are seldom another part of speech


@cache
def load_lexicon() -> Lexicon:
    return Lexicon(json.loads(gzip.decompress(WORDS_FILE.read_bytes())))


def find_singular(word: str, nouns: Container[str]) -> str | None:
    """Return the element of `nouns` whose regular plural is `word`."""
    stems = (word.removesuffix(plural) + singular for plural, singular in PLURAL_SUFFIXES if word.endswith(plural))
    return next((stem for stem in stems if stem in nouns), None)


def add_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
