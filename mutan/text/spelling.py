"""Corrects typing errors and shorthand with a noisy channel model: P(word | neighbors) × P(typed word | word)."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import pairwise

from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import extract

from .lexicon import BOUNDARY, Lexicon
from .tokenizer import tokenize

NEGATED_VERBS = ("is", "are", "was", "were", "do", "does", "did", "ca", "could", "wo", "would", "should", "has", "have")
SHORTHAND = {f"{verb}nt": f"{verb}n't" for verb in NEGATED_VERBS} | {
    typed: expansion
    for expansion, forms in {
        "about": "abt",
        "anyone": "any1",
        "background": "bg",
        "because": "bc cuz",
        "between": "btwn",
        "he is": "hes",
        "people": "ppl",
        "please": "pls plz plse",
        "really": "rly",
        "she is": "shes",
        "someone": "some1",
        "something": "smth sth",
        "thanks": "thx thnx tysm",
        "they are": "theyre",
        "what": "wut wht",
        "what is": "wats wuts whts",
        "you are": "youre",
    }.items()
    for typed in forms.split()
}
# These are also letters or names, so they are expanded only where the expansion occurs beside both neighbors.
AMBIGUOUS_SHORTHAND = {"u": "you", "r": "are", "y": "why", "n": "and", "ur": "your", "dis": "this", "dat": "that"}
AMBIGUOUS_SHORTHAND |= {"da": "the", "ya": "you", "w": "with", "hw": "how", "wat": "what", "wot": "what"}
# The possessive "their" cannot precede these, so it is a misspelling of "there".
EXISTENTIAL_FOLLOWERS = frozenset([BOUNDARY, "a", "an", "any", "anyone", "anything", "some", "someone", "in", "on"])

REPEATED_LETTER_PATTERN = re.compile(r"(.)\1{2,}")  # "whaaat"

KEYBOARD_ROWS = ("1234567890", "qwertyuiop", "asdfghjkl", "zxcvbnm")
KEY_POSITIONS = {key: complex(x + y / 2, y) for y, row in enumerate(KEYBOARD_ROWS) for x, key in enumerate(row)}
VOWELS = frozenset("aeiouy")
# Likelihoods relative to that of an omitted or transposed letter.
NEAR_LETTER_LIKELIHOOD, FAR_LETTER_LIKELIHOOD, TWO_EDIT_LIKELIHOOD, MISSING_SPACE_LIKELIHOOD = 0.2, 0.02, 2e-4, 0.1
MIN_TWO_EDIT_LENGTH, MIN_TWO_EDIT_COUNT = 7, 5
UNSEEN_WORD_COUNT = 0.1


def is_shorthand(word: str) -> bool:
    return word in SHORTHAND or word in AMBIGUOUS_SHORTHAND


class SpellingCorrector:
    """Changes no English word except shorthand, and no word that `vocabulary` adds to the shipped one."""

    def __init__(self, lexicon: Lexicon, vocabulary: Container[str]) -> None:
        self._lexicon, self._vocabulary = lexicon, vocabulary
        self._question_count, self._token_count = sum(lexicon.bigrams[BOUNDARY].values()), sum(lexicon.counts.values())
        self._candidates_by_length, self._common_words_by_initial = defaultdict(list), defaultdict(list)
        for word in (*lexicon.base_words, *lexicon.coded_words):
            if word not in lexicon.misspellings:
                self._candidates_by_length[len(word)].append(word)
                if lexicon.counts.get(word, 0) >= MIN_TWO_EDIT_COUNT:
                    self._common_words_by_initial[word[0]].append(word)

    def correct_words(self, words: Sequence[str]) -> list[str]:
        """Return the replacement for each of the normalized `words`. A replacement may consist of two words."""
        corrected = [BOUNDARY, *(SHORTHAND.get(word, word) for word in words), BOUNDARY]
        for index, word in enumerate(words, 1):
            if word not in SHORTHAND:
                previous, following = corrected[index - 1].rpartition(" ")[2], corrected[index + 1].partition(" ")[0]
                corrected[index] = self._correct_word(previous, word, following)
        return [
            "there" if word == "their" and following in EXISTENTIAL_FOLLOWERS else word
            for word, following in pairwise(corrected[1:])
        ]

    def is_valid_word(self, word: str) -> bool:
        lexicon = self._lexicon
        return word in lexicon.english_words or (word in self._vocabulary and word not in lexicon.misspellings)

    def _correct_word(self, previous: str, word: str, following: str) -> str:
        if expansion := AMBIGUOUS_SHORTHAND.get(word):
            expanded_following = AMBIGUOUS_SHORTHAND.get(following, following)
            fits_following = self._count_bigram(expansion, expanded_following) or (
                following and not self.is_valid_word(following)
            )
            is_attested = self._count_bigram(previous, expansion) and fits_following
            return expansion if is_attested and not self._count_bigram(word, following) else word
        if self.is_valid_word(word) or all(map(self.is_valid_word, tokenize(word))):
            return word
        if word.endswith("'s"):
            return self._correct_word(previous, word[:-2], "'s") + "'s"
        if not re.fullmatch(r"[a-z]{2,}|(?=.{5})[a-z]*\d[a-z]*", word):  # a single digit can be a neighboring key
            return word
        candidates: dict[str, float] = {}
        for shortened in dict.fromkeys(REPEATED_LETTER_PATTERN.sub(run, word) for run in (r"\1", r"\1\1")):
            candidates |= self._find_candidates(shortened)
        scores = {
            candidate: likelihood * self._compute_probability([previous, *candidate.split(), following])
            for candidate, likelihood in candidates.items()
        }
        return max(scores, key=scores.__getitem__, default=word)

    def _find_candidates(self, word: str) -> dict[str, float]:
        """Return the likelihood of typing `word` for each intended text."""
        candidates = {}
        if len(word) >= MIN_TWO_EDIT_LENGTH:
            matches = _find_similar_words(word, self._common_words_by_initial.get(word[0], []), 2)
            candidates = dict.fromkeys(matches, TWO_EDIT_LIKELIHOOD)
        for length in range(len(word) - 1, len(word) + 2):
            for match in _find_similar_words(word, self._candidates_by_length.get(length, []), 1):
                candidates[match] = _compute_edit_likelihood(word, match)
        for first, second in ((word[:index], word[index:]) for index in range(1, len(word))):
            if self._count_bigram(first, second):
                candidates[f"{first} {second}"] = MISSING_SPACE_LIKELIHOOD
        return candidates

    def _count_bigram(self, first: str, second: str) -> int:
        return self._lexicon.bigrams.get(first, {}).get(second, 0)

    def _count_word(self, word: str) -> float:
        return self._question_count if word == BOUNDARY else self._lexicon.counts.get(word, UNSEEN_WORD_COUNT)

    def _compute_probability(self, words: Sequence[str]) -> float:
        """A bigram model. The mass of the bigrams too rare to be stored is distributed by word frequency."""
        probability = 1.0
        for first, second in pairwise(words):
            stored_count = sum(self._lexicon.bigrams.get(first, {}).values())
            backoff_count = max(0, self._count_word(first) - stored_count) + 2
            count = self._count_bigram(first, second) + backoff_count * self._count_word(second) / self._token_count
            probability *= count / (stored_count + backoff_count)
        return probability


def _find_similar_words(word: str, choices: Sequence[str], max_distance: int) -> list[str]:
    return [match for match, _, _ in extract(word, choices, scorer=OSA.distance, score_cutoff=max_distance, limit=None)]


def _compute_edit_likelihood(typed: str, intended: str) -> float:
    """The relative likelihood of the single edit from `intended` to `typed`."""
    if len(typed) < len(intended) or sorted(typed) == sorted(intended):
        return 1.0
    index = Prefix.similarity(typed, intended)
    letter = typed[index]
    if len(typed) == len(intended):
        is_near = _are_keys_adjacent(letter, intended[index]) or {letter, intended[index]} <= VOWELS
    else:
        is_near = any(_are_keys_adjacent(letter, other) for other in intended[max(0, index - 1) : index + 1])
    return NEAR_LETTER_LIKELIHOOD if is_near else FAR_LETTER_LIKELIHOOD


def _are_keys_adjacent(first: str, second: str) -> bool:
    return second in KEY_POSITIONS and abs(KEY_POSITIONS[first] - KEY_POSITIONS[second]) < 1.2
