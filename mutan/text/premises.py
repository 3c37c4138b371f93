"""Finds the objects that a question assumes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .lexicon import Lexicon, find_singular

PERSON = "person"  # the probe noun of every word for a person, so that a warning never judges age or gender
MAX_PREMISES = 3
MAX_PHRASE_LENGTH = 5
DEMONSTRATIVES = frozenset("this that these those".split())
DEFINITE_DETERMINERS = DEMONSTRATIVES | frozenset("the his her their its my our your 's".split())
COPULAS = frozenset("is are was were".split())
CLASSIFIERS = frozenset("kind kinds type types sort breed brand species make model color colour".split())
FUNCTION_WORDS = (DEFINITE_DETERMINERS | COPULAS) | frozenset(
    """a an any some all it he she they there here do does did has have had be been being will would could should may
    might of in on at to for from by with as or and not who which what where when than like near next behind under
    over above below beside between inside outside into out off up down about around made used called""".split()
)
# WordNet lists these as objects, but they name the photo, a part of any scene, a category or a property,
# or are as often a person as a thing.
GENERIC_NOUNS = frozenset(
    """photo photograph picture pic image shot snapshot scene view frame camera lens background foreground surface
    object item thing piece structure device equipment material fabric decor setting room wall floor ceiling light
    lighting top bottom side front back end corner edge middle center pattern design print stripe way board set unit
    white black gold silver olive cream color model make one subject figure character individual owner creature
    photographer plastic metal upper square round row stuff accessory instrument product fixture facility
    covering layer base spot tip outfit clothing attire gear cover trim location line circle transportation system
    reflection art male female ingredient green red blue warmer pitcher server walker mannequin couple diet
    scenery architecture backdrop dot facing hanging cuisine decoration""".split()
)
COLOR_NOUNS = frozenset("orange white black gold silver olive cream".split())


class Premise(NamedTuple):
    noun: str  # as the question words it
    probe_noun: str  # what the model looks for


def find_premises(words: Sequence[str], lexicon: Lexicon) -> list[Premise]:
    """Return the heads of definite noun phrases. "Is there a car?" and "How many cars?" assume none."""
    premises: dict[str, Premise] = {}
    for start in _find_phrase_starts(words):
        if (span := _find_head(words, start, lexicon)) and not _is_predicate(words, start, span[1]):
            if premise := _create_premise(" ".join(words[span[0] : span[1]]), lexicon):
                premises.setdefault(premise.probe_noun, premise)
    return list(premises.values())[:MAX_PREMISES]


def is_person_noun(noun: str, lexicon: Lexicon) -> bool:
    return noun in ("person", "people", "children") or bool(_find_noun(noun, lexicon.person_nouns))


def is_phrase_head(word: str, lexicon: Lexicon) -> bool:
    """A word in "-ing" counts only if it names an object: "building", but not "facing"."""
    return bool(_create_premise(word, lexicon) or (_find_noun(word, lexicon.nouns) and not word.endswith("ing")))


def _find_phrase_starts(words: Sequence[str]) -> Iterator[int]:
    for index, word in enumerate(words):
        previous = words[index - 1] if index else ""
        is_classified = word == "of" and previous in CLASSIFIERS  # "what kind of dog"
        if word in DEFINITE_DETERMINERS or is_classified or (previous == "what" and word in ("color", "colour")):
            yield index + 1


def _find_head(words: Sequence[str], start: int, lexicon: Lexicon) -> tuple[int, int] | None:
    """Return the span of the last noun in the first run of nouns: "the big train station clock says" has "clock"."""
    span, has_head = None, False
    for index in range(start, min(len(words), start + MAX_PHRASE_LENGTH)):
        previous, word = words[index - 1], words[index]
        if word in FUNCTION_WORDS:
            break
        if index > start and _find_noun(f"{previous} {word}", lexicon.object_nouns):
            span, has_head = (index - 1, index + 1), True
            continue
        is_noun = _find_noun(word, lexicon.nouns)
        # A word that is often a verb continues a phrase only in a known pair: "kitchen sink", but not "man watch".
        if not is_noun and (not has_head or word in lexicon.bigrams.get(previous, ())):
            is_noun = _find_noun(word, lexicon.object_nouns) or _find_noun(word, lexicon.person_nouns)
        if has_head and (not is_noun or word in COLOR_NOUNS or word.endswith("ing")):
            break
        if is_noun:
            span, has_head = (index, index + 1), word not in GENERIC_NOUNS and word not in COLOR_NOUNS
    return span


def _is_predicate(words: Sequence[str], start: int, end: int) -> bool:
    """Whether the phrase is what the question asks: "Is this pizza?", "Is it the kitchen?", "Is that his dog?"."""
    if words[0] not in COPULAS or start < 2:
        return False
    if start == 2:
        return words[1] in DEMONSTRATIVES and (end == len(words) or words[end] == "or")
    return words[start - 2] in DEMONSTRATIVES | {"it", "he", "she", "they", "or"}


def _create_premise(noun: str, lexicon: Lexicon) -> Premise | None:
    if _find_noun(noun, GENERIC_NOUNS):
        return None
    if is_person_noun(noun, lexicon):
        return Premise(noun, PERSON)
    if singular := _find_noun(noun, lexicon.object_nouns):
        return Premise(noun, singular)
    return None


def _find_noun(word: str, nouns: frozenset[str]) -> str | None:
    return word if word in nouns else find_singular(word, nouns)
