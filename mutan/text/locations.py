"""Recognizes a question that asks where an object is in the photo, or relative to another object."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from .answers import YES_NO
from .lexicon import Lexicon
from .phrases import CATEGORY, PHOTO
from .premises import FUNCTION_WORDS, PERSON, is_phrase_head

# The (y, x) unit vector of each word. y points down.
DIRECTIONS = {
    **dict.fromkeys(["top", "above", "higher"], (-1, 0)),
    **dict.fromkeys(["bottom", "below", "lower"], (1, 0)),
    "left": (0, -1),
    "right": (0, 1),
}

# The patterns match tokens joined by spaces, in any case. Only reserved words are in upper case, which is much
# faster to compile than a list of them in every phrase.
RESERVED_WORDS = FUNCTION_WORDS - {"'s"} | {*DIRECTIONS, "side", "no", "wearing"}
CONTENT_WORD = r"(?-i:[a-z0-9']+)"
DETERMINER = r"(?:the|this|that|these|those|an?|any|some|his|her|their|my)"
PHRASE = rf"(?:{DETERMINER} )?{CONTENT_WORD}(?: {CONTENT_WORD}){{0,3}}?"
MODIFIER_PATTERN = re.compile(r" (?:in|with|on|of|wearing) ")
CLOTHING_PATTERN = re.compile(r" (?:in|wearing) \w+$")  # "the man in blue" ends in no noun
NOUN_PHRASE = rf"{PHRASE}(?:{MODIFIER_PATTERN.pattern}{PHRASE})??"
SUBJECT = rf"(?P<subject>s?he|{NOUN_PHRASE})"
# A side of "her head" is from her point of view, not the viewer's.
REFERENCE = rf"(?!(?:his|her|their|my) |.* 's )(?P<reference>him|her|{NOUN_PHRASE})"
# Other verbs may take a direction: "Is the man looking to the left?"
POSTURE = (
    r"(?: (?:located|positioned|placed|situated|shown|seen|visible|found|parked|mounted|seated"
    r"|sitting|standing|lying|laying|hanging|resting|sleeping))?"
)
FRAME = rf"(?:the|this) (?:{PHOTO}|frame|scene|screen|shot)"
PREPOSITION = r"(?:more |mostly |further |farther )?(?:on|at|in|to|towards?|near) (?:the )?(?:far )?"
PART = r"(?: side| half| part)?"
HORIZONTAL, VERTICAL, RELATION = "(?:left|right)", "(?:top|bottom)", "(?:above|below|higher|lower)"

# "On top" and "under" also imply contact, which two centroids do not show.
SIDE = rf"{PREPOSITION}(?P<side>{HORIZONTAL}|(?<!on ){VERTICAL}){PART}(?: of {FRAME})?"
LOCATIONS = [
    SIDE,
    rf"(?:{PREPOSITION})?(?P<side>{HORIZONTAL}){PART} of {REFERENCE}",
    rf"(?P<side>{RELATION})(?: than)? {REFERENCE}",
]
ALTERNATIVES = [
    rf"(?:{PREPOSITION})?(?P<side>{sides}){PART} or (?:{PREPOSITION}|the )?(?P<other_side>{sides}){PART}{ending}"
    for sides, ending in [
        (HORIZONTAL, rf"(?: of (?:{FRAME}|{REFERENCE}))?"),
        (VERTICAL, rf"(?: of {FRAME})?"),
        (RELATION, rf"(?: than)? {REFERENCE}"),
    ]
]
EXISTS = r"(?:(?:is|are) there|is (?:this|that|it)(?= an? )|(?:do|can) you see)"
WHICH_SIDE = rf"(?:(?:on|in|at) )?(?:which|what) side(?: of (?:{FRAME}|{REFERENCE}))?"
COMPARISON = rf"(?:{PREPOSITION}|further |farther )?(?P<side>{'|'.join(DIRECTIONS)}){PART}(?: of {FRAME})?"


class Form(Enum):
    EXISTENCE = auto()  # "Is there a cup on the left?"
    YES_NO = auto()  # "Is the cup on the left?"
    SIDE_CHOICE = auto()  # "Which side is the cup on?"
    OBJECT_CHOICE = auto()  # "Which is on the left, the cup or the fork?"


class LocationQuery(NamedTuple):
    """`answers[0]` is correct if the first object lies in `direction` from the second, or else from the center."""

    phrases: list[list[str]]  # the words of one or two objects
    direction: tuple[int, int]
    answers: tuple[str, str]
    form: Form


def _compile_patterns(form: Form, *patterns: str) -> list[tuple[Form, re.Pattern[str]]]:
    return [(form, re.compile(rf"{pattern}(?: in {FRAME})?", re.I | re.A)) for pattern in patterns]


PATTERNS = [
    *_compile_patterns(
        Form.EXISTENCE,
        *(rf"(?:{EXISTS} |(?=any )){SUBJECT}{POSTURE} {where}" for where in LOCATIONS),
        rf"is the (?:{CATEGORY}|one|thing) {SIDE} (?=an? ){SUBJECT}",
        rf"is the (?P<side>{HORIZONTAL}|{VERTICAL}) (?:{CATEGORY}|one) (?=an? ){SUBJECT}",
        rf"does the (?P<side>{HORIZONTAL}|{VERTICAL}){PART}(?: of {FRAME})? (?:show|contain|have) {SUBJECT}",
    ),
    *_compile_patterns(Form.YES_NO, *(rf"(?:is|are) {SUBJECT}{POSTURE} {where}" for where in LOCATIONS)),
    *_compile_patterns(
        Form.SIDE_CHOICE,
        *(rf"(?:is |are )?{SUBJECT}{POSTURE} {where}" for where in ALTERNATIVES),
        rf"{WHICH_SIDE} (?:is|are|has|shows|contains|(?:do|can) you see) {SUBJECT}{POSTURE}(?: on| in| at)?",
    ),
    *_compile_patterns(
        Form.OBJECT_CHOICE,
        rf"(?:which|what|who)(?: \w+)? is {COMPARISON} {SUBJECT} or {REFERENCE}",
        rf"is {SUBJECT} or (?=the ){REFERENCE} {COMPARISON}",
    ),
]


def find_location_query(words: Sequence[str], lexicon: Lexicon) -> LocationQuery | None:
    if "side" not in words and DIRECTIONS.keys().isdisjoint(words):
        return None
    text = " ".join(word.upper() if word in RESERVED_WORDS else word for word in words)
    for form, pattern in PATTERNS:
        if (match := pattern.fullmatch(text)) and (query := _create_query(form, match, lexicon)):
            return query
    return None


def _create_query(form: Form, match: re.Match[str], lexicon: Lexicon) -> LocationQuery | None:
    """None if a phrase does not end in a noun, as in "Is the sky darker on the left?"."""
    groups = {name: text.lower() for name, text in match.groupdict("").items()}
    phrases = [re.sub(f"^{DETERMINER} ", "", groups[name]) for name in ("subject", "reference") if groups.get(name)]
    phrases = [PERSON if phrase in ("he", "she", "him", "her") else phrase for phrase in phrases]
    heads = [MODIFIER_PATTERN.split(phrase)[0].split()[-1] for phrase in phrases]
    last_words = [phrase.split()[-1] for phrase in phrases if not CLOTHING_PATTERN.search(phrase)]
    if not all(is_phrase_head(word, lexicon) for word in heads + last_words):
        return None
    side, other_side = groups.get("side", "left"), groups.get("other_side", "right")
    answers = {Form.SIDE_CHOICE: (side, other_side), Form.OBJECT_CHOICE: (heads[0], heads[-1])}.get(form, YES_NO)
    return LocationQuery([phrase.split() for phrase in phrases], DIRECTIONS[side], answers, form)
