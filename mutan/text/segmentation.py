"""Splits input into separate questions, and rewrites labelled choices as alternatives joined by "or"."""

import re
import unicodedata

from ..errors import InputError
from .indirect_questions import BEFORE_CLAUSE
from .intent import Intent, load_intent_classifier
from .phrases import QUESTION_WORD
from .tokenizer import MAX_CHARACTERS, tokenize

AUXILIARY = r"(?:(?:is|are|was|were|do|does|did|has|have|could|would|should)(?:n'?t)?|am|can(?:'?t)?|will|r)"
SUBJECT = r"(?:it|its|he|she|they|we|you|u|i|there|this|that|these|those|the|his|her|their|my|any\w*|some\w+)"
# "I don't know what this is" before a question is a remark.
INDIRECT_OPENING = rf"(?!i don|i can|no |(?:i(?:'?m| am) )?not ){BEFORE_CLAUSE} (?:{QUESTION_WORD}|if|whether)"
QUESTION_OPENING = (
    rf"(?:what(?! an? )|which|who|whose|where|why|how|wat|when {AUXILIARY}|{AUXILIARY}|any\w*"
    rf"|tell|describe|count|name|list|identify|{INDIRECT_OPENING})"
)
CONNECTIVE = r"(?:and|also|but|plus|then|so|if (?:so|yes|not))"

# These two patterns match tokens joined by spaces.
QUESTION_PATTERN = re.compile(rf"(?:(?:{CONNECTIVE}|hi|hey|hello|ok|okay|please|pls) )*{QUESTION_OPENING}\b")
CONTINUATION_PATTERN = re.compile(r"(?:or|an?|the|in|on|at|like|maybe|perhaps|i)\b")

# A period after a short word is more often an abbreviation ("St. Louis", "a.m. or p.m.") than the end of a sentence.
SENTENCE_BOUNDARY_PATTERN = re.compile(
    rf"(?<=[?!])(?![?!])\s*|[;\n]\s*|(?:(?<=\w{{3}}\.)|(?<=\b(?:it|is|on|in|up|he)\.))\s+"
    rf"(?=(?:{CONNECTIVE},? )*(?!(?:who|which) (?:is|are) \w+ing|{AUXILIARY} (?!{SUBJECT}\b)){QUESTION_OPENING}s?\b)",
    re.IGNORECASE,
)
# After a comma alone, "who", "which" and "where" can open a relative clause.
CLAUSE_BOUNDARY_PATTERN = re.compile(
    rf"(?:,?(?: (?:and|also|plus|&|if so),?)+ |, (?!who |which|where (?!is|are)))"
    rf"(?=(?:(?:what|who|where|how)['’]?s?|which|why|tell me|{AUXILIARY} {SUBJECT}) \w)"
    rf"| (?=(?:what(?: colou?r)?|where) {AUXILIARY} |whats |how many )",
    re.IGNORECASE,
)
# Without punctuation, only these end a question. Elsewhere a clause may be embedded: "Can you eat what is in it?"
COMPLETE_CLAUSE_PATTERN = re.compile(rf"\b(?:{AUXILIARY} (?:this|that|it)|an? \w+)$", re.IGNORECASE)
LABEL_PATTERN = re.compile(r"[(\[]([a-h1-8])[)\]]|(?<![^\s,;:?])([a-h1-8])(?:\)|[.:](?=\s))", re.IGNORECASE)
CHOICE_HEADING_PATTERN = re.compile(r"\b(?:options|choices|answers|choose(?: one)?|pick one)\s*:\s*$", re.IGNORECASE)


def split_question(text: str) -> list[str]:
    """Return the separate questions in `text`, or `[text]` if it has at most one.

    A statement, a greeting or an alternative ("Or a dog?") stays with the question next to it.
    """
    if len(text) > MAX_CHARACTERS:  # rejected later, by the length check
        return [text]
    clauses = [clause for sentence in split_sentences(rewrite_choices(text)) for clause in _split_clauses(sentence)]
    if len(clauses) < 2:
        return [text]
    parts: list[str] = []
    context: list[str] = []
    for clause in clauses:
        if _starts_new_part(clause, parts):
            parts.append(" ".join([*context, clause]))
            context = []
        elif parts and clause.endswith("?") and not context:
            parts[-1] += f" {clause}"
        else:
            context.append(clause)
    return [*parts[:-1], " ".join([parts[-1], *context])] if len(parts) > 1 else [text]


def split_sentences(text: str) -> list[str]:
    return list(filter(None, map(str.strip, SENTENCE_BOUNDARY_PATTERN.split(text))))


def check_single_question(text: str) -> None:
    """Raise InputError if `text` has several questions."""
    if len(parts := split_question(text)) > 1:
        raise InputError(f"This is {len(parts)} questions. Send them separately, starting with “{parts[0]}”")


def rewrite_choices(text: str) -> str:
    """Rewrite "(A) dog (B) cat" as "dog or cat", and a numbered list of questions as one question per line."""
    text = text if text.isascii() else unicodedata.normalize("NFKC", text.replace("´", "'"))
    matches = list(LABEL_PATTERN.finditer(text))
    labels = "".join(match[1] or match[2] for match in matches).lower()
    if len(labels) < 2 or not ("abcdefgh".startswith(labels) or "12345678".startswith(labels)):
        return text
    stem, *items = LABEL_PATTERN.split(text)[::3]
    if all(is_question(item) and len(item.split()) > 1 for item in items):
        return "\n".join([stem, *items])
    items[-1], *suffix = re.split(r"[.?]\s|\n", items[-1].strip(), maxsplit=1)
    choices = [re.sub(r",? or$", "", item.strip(" \t\r\n,;.?/"), flags=re.IGNORECASE) for item in items]
    # The suffix is either the question or an instruction about the format ("Answer with a letter").
    stem = " ".join([CHOICE_HEADING_PATTERN.sub("", stem), *filter(is_question, suffix)]).strip()
    return f"{re.sub(r'[?:.]+$', ',', stem)} {' or '.join(choices)}?".strip()


def _split_clauses(sentence: str) -> list[str]:
    """Split `sentence` wherever a complete question is followed by the opening of another."""
    clauses, start = [], 0
    for match in CLAUSE_BOUNDARY_PATTERN.finditer(sentence):
        clause = sentence[start : match.start()]
        is_parenthesis = match[0] == ", " and "," in clause  # "What, other than wood, is the fence made of?"
        is_embedded = match[0] == " " and not COMPLETE_CLAUSE_PATTERN.search(clause)
        if is_question(clause) and len(tokenize(clause)) >= 3 and not (is_parenthesis or is_embedded):
            clauses.append(f"{clause}?")
            start = match.end()
    return [*clauses, sentence[start:]]


def is_question(text: str) -> bool:
    return bool(QUESTION_PATTERN.match(" ".join(tokenize(text))))


def _starts_new_part(clause: str, previous_parts: list[str]) -> bool:
    words = tokenize(clause)
    if not words or words[0] == "or" or load_intent_classifier().predict_intent(words) is Intent.CONVERSATION:
        return False
    if any(map(is_question, clause.split(","))):
        return True
    if not clause.endswith("?"):
        return False
    if not previous_parts or words[0] in ("and", "also"):
        return True
    # A fragment after a full question proposes an answer to it: "What color is it? Red?"
    is_proposal = len(words) <= 2 or "or" in words or CONTINUATION_PATTERN.match(" ".join(words))
    return not (is_proposal and is_question(previous_parts[-1]))
