"""From a question as typed to the words that the model gets."""

import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass

from ..errors import InputError
from .emoji_names import replace_emoji
from .fillers import remove_fillers
from .lexicon import Lexicon
from .rewriting import rewrite_question
from .segmentation import check_single_question, split_question
from .spelling import SpellingCorrector, is_shorthand
from .tokenizer import (
    APOSTROPHE_TRANSLATION,
    WORD_PATTERN,
    check_question_length,
    normalize_text,
    remove_marks,
    tokenize,
    tokenize_question,
)

MAX_NAMED_EMOJI = 6


@dataclass(frozen=True)
class ParsedQuestion:
    text: str
    words: list[str]
    original_words: list[str]  # corrected, but before `rewrite_question`
    corrections: dict[str, str]
    is_rewritten: bool
    notices: list[str]


class QuestionParser:
    def __init__(self, lexicon: Lexicon, vocabulary: Container[str]) -> None:
        self._lexicon, self._corrector = lexicon, SpellingCorrector(lexicon, vocabulary)

    def parse_question(self, question: str) -> ParsedQuestion:
        """Raise InputError if `question` is empty, too long, in another language or several questions."""
        check_question_length(question)
        text, corrections, ignored_emoji = self._correct_text(question)
        notices = _report_ignored_emoji(text, ignored_emoji)
        check_single_question(text)
        original_words = tokenize_question(text)
        typed_words = original_words if text == question else tokenize(question)
        self._check_language(typed_words)
        rewritten = rewrite_question(text)
        words = original_words if rewritten == text else tokenize_question(rewritten)
        return ParsedQuestion(rewritten, words, original_words, corrections, words != typed_words, notices)

    def split_questions(self, text: str) -> list[str]:
        """The parts stay as typed, unless only a correction reveals a boundary: "is it a pizza and waht is on it"."""
        check_question_length(text)
        if len(split_question(self._correct_text(text)[0])) == 1:  # the rest may be an instruction: "Count them."
            return [text]
        questions = []
        for part in split_question(text):
            corrected_parts = split_question(self._correct_text(part)[0])
            questions += corrected_parts if len(corrected_parts) > 1 else [part]
        return questions

    def _correct_text(self, text: str) -> tuple[str, dict[str, str], dict[str, str]]:
        """Return the corrected text, the corrections and the ignored emoji. Case and punctuation are kept."""
        corrections: dict[str, str] = {}
        ignored_emoji: dict[str, str] = {}
        if not text.isascii():
            text, corrections, ignored_emoji = replace_emoji(text)
            text = remove_marks(unicodedata.normalize("NFKC", text.translate(APOSTROPHE_TRANSLATION)))
        text = remove_fillers(text.replace("`", "'").strip())
        words = list(map(normalize_text, WORD_PATTERN.findall(text)))
        corrected_words = self._corrector.correct_words(words)
        if corrected_words == words:
            return text, corrections, ignored_emoji
        pairs = zip(words, corrected_words, strict=True)

        def replace_word(match: re.Match[str]) -> str:
            word, corrected = next(pairs)
            if corrected == word:
                return match[0]
            corrections[word] = corrected
            return (
                corrected.upper() if match[0].isupper() else corrected.capitalize() if match[0].istitle() else corrected
            )

        return remove_fillers(WORD_PATTERN.sub(replace_word, text)), corrections, ignored_emoji

    def _check_language(self, words: list[str]) -> None:
        """Corrections and rare English words must not turn "Welche Farbe hat die Katze?" into a question."""
        foreign_words = [word for word in words if word in self._lexicon.foreign_words and not is_shorthand(word)]
        rare_count = sum(self._lexicon.counts.get(word, 0) < 5 for word in foreign_words)
        if rare_count >= 2 and 2 * len(foreign_words) > len(words):
            raise InputError("This question seems to be in another language. Please ask in plain English.")


def _report_ignored_emoji(text: str, ignored_emoji: dict[str, str]) -> list[str]:
    """Return the notice that names them. Raise InputError if `text` has no word besides."""
    if not ignored_emoji:
        return []
    emoji_list = ", ".join(f"{symbol} ({name})" for symbol, name in [*ignored_emoji.items()][:MAX_NAMED_EMOJI])
    if not WORD_PATTERN.search(text):
        raise InputError(f"It cannot answer {emoji_list} alone. Type a question about the photo.")
    return [f"It left out {emoji_list}."]
