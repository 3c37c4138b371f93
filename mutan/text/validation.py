"""Rejects questions that must not be answered, and adds notices to those beyond the model's capabilities."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from ..errors import InputError
from .intent import UNKNOWN_WORD_INDEX, Intent, load_intent_classifier
from .lexicon import Lexicon, find_singular, load_lexicon
from .parsing import ParsedQuestion
from .phrases import THE_PHOTO
from .premises import is_person_noun
from .spelling import MIN_TWO_EDIT_LENGTH, is_shorthand

SUGGESTION = "such as “What is in this photo?”"
ERROR_MESSAGES = {
    Intent.JUDGEMENT: "It does not guess anyone's race or religion, sexuality, gender identity, health, criminality, "
    "immigration status, politics or attractiveness. Ask about something visible, such as “What is the person doing?”",
    Intent.CONVERSATION: f"It cannot chat or discuss its answers. Ask a question about the photo, {SUGGESTION}",
    Intent.FOLLOW_UP: "It does not remember earlier questions. Ask a full one, such as “What color is the plate?”",
}
ADVICE_NOTICE = "Do not rely on this answer for safety, health or what is edible: it is a guess from a small model."
NOTICES = {
    Intent.ADVICE: ADVICE_NOTICE,
    Intent.READING: "It cannot read text, so this is a guess from the look of the photo.",
    Intent.IDENTITY: "It does not recognise people and cannot name anyone.",
    Intent.DESCRIPTION: "It answers in a word or two and cannot describe a photo at length.",
}
GENERIC_NOUN = "thing"
PERSONAL_PRONOUNS = frozenset(
    "i me my we us our you your he him his she her they them their who whose anyone anybody someone somebody".split()
)
PRESENCE_PATTERN = re.compile(
    rf"(?:(?:is|are) there|do you see|how many)(?: an?| any)? (?P<noun>\w+)(?: are there)?(?: in {THE_PHOTO})?"
)
MIN_COMMON_NOUN_COUNT = 5  # in VQA questions; a rarer name of an object may mean a person, as "shooter" does
MIN_REAL_WORD_LENGTH = 6  # a shorter word is one edit from too many others


def validate_question(question: ParsedQuestion, vocabulary: Container[str]) -> list[str]:
    """Return the notices to show with the answer, or raise InputError if the question is rejected."""
    # What a rewrite removes can still make a question sensitive, or call for a notice: "Describe this photo".
    forms = dict.fromkeys(map(tuple, (question.words, question.original_words)))
    intents = [_classify_question(words, vocabulary, question.corrections) for words in forms]
    if Intent.JUDGEMENT in intents:
        raise InputError(ERROR_MESSAGES[Intent.JUDGEMENT])
    unknown_words = [word for word in question.words if word not in vocabulary]
    quoted_words = ", ".join(f"“{word[:30]}”" for word in list(dict.fromkeys(unknown_words))[:6])
    if 2 * len(unknown_words) >= len(question.words):
        raise InputError(f"It does not know {quoted_words}. Please ask in plain English, {SUGGESTION}")
    if intents[0] in ERROR_MESSAGES:
        raise InputError(ERROR_MESSAGES[intents[0]])
    notices = [notice for intent, notice in NOTICES.items() if intent in intents]
    return notices + ([f"It does not know {quoted_words}, and answered from the other words."] if unknown_words else [])


def _classify_question(words: Sequence[str], vocabulary: Container[str], corrections: Mapping[str, str]) -> Intent:
    classifier = load_intent_classifier()
    intent = classifier.predict_intent(words)
    if intent is Intent.JUDGEMENT and _asks_for_common_object(words):
        return Intent.ORDINARY
    readings = _list_sensitive_readings(words, vocabulary, corrections)
    if intent is Intent.JUDGEMENT or Intent.JUDGEMENT in map(classifier.predict_intent, readings):
        return Intent.JUDGEMENT
    if intent is Intent.READING:  # a noun that the classifier lacks ("Which moggy is this?") is no evidence of text
        return classifier.predict_intent(
            [GENERIC_NOUN if classifier.get_word_index(word) == UNKNOWN_WORD_INDEX else word for word in words]
        )
    return intent


def _list_sensitive_readings(
    words: Sequence[str], vocabulary: Container[str], corrections: Mapping[str, str]
) -> Iterator[list[str]]:
    """Yield `words` with one possibly misspelt word replaced by a similar sensitive word.

    Spelling correction prefers frequent words ("gsy" becomes "guy", not "gay"), and keeps rare real words ("muslin").
    """
    classifier, lexicon = load_intent_classifier(), load_lexicon()
    typed_words = {corrected: typed for typed, corrected in corrections.items()}
    for index, word in enumerate(words):
        typed = typed_words.get(word, word)
        if (typed != word and not is_shorthand(typed)) or word not in vocabulary:
            max_distance = 2 if len(typed) >= MIN_TWO_EDIT_LENGTH else int(len(typed) > 2)
        elif len(word) >= MIN_REAL_WORD_LENGTH and classifier.get_word_index(word) == UNKNOWN_WORD_INDEX:
            if word in lexicon.object_nouns and not _mentions_person(words, lexicon):
                continue  # "Is there an armrest?" is not about an arrest
            max_distance = 1
        else:
            continue
        matches = extract(typed, classifier.sensitive_words, scorer=OSA.distance, score_cutoff=max_distance, limit=2)
        yield from ([*words[:index], match, *words[index + 1 :]] for match, _, _ in matches if match != word)


def _asks_for_common_object(words: Sequence[str]) -> bool:
    """Whether the question is only about the presence or count of an object, such as a closet."""
    lexicon, match = load_lexicon(), PRESENCE_PATTERN.fullmatch(" ".join(words))
    if not match:
        return False
    noun = find_singular(match["noun"], lexicon.object_nouns) or match["noun"]
    return noun in lexicon.object_nouns and lexicon.counts.get(noun, 0) >= MIN_COMMON_NOUN_COUNT


def _mentions_person(words: Sequence[str], lexicon: Lexicon) -> bool:
    return any(word in PERSONAL_PRONOUNS or is_person_noun(word, lexicon) for word in words)
