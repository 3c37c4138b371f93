"""Removes the greetings, fillers, politeness and instructions around a question."""

import re

from .indirect_questions import REQUEST
from .phrases import AUXILIARY, QUESTION_WORD, THE_PHOTO

# An instruction about the answer's form is a whole phrase of INSTRUCTION_WORDs with an INSTRUCTION_KEYWORD among them.
INSTRUCTION_KEYWORD = (
    r"(?:answer|reply|respond|explain|guess|brief(?:ly)?|(?:it|be) short|concise(?:ly)?|honest|(?:one|1|single)[ -]word"
    r"|(?:just|only) (?:the|a) number|number only|yes ?(?:or|/) ?no|y/n|true ?(?:or|/) ?false"
    r"|count (?:them(?: all)?|carefully)|look (?:closely|carefully)|(?:think )?step by step)"
)
INSTRUCTION_WORD = (
    r"(?:please|just|only|give|me|keep|it|be|take|make|your|best|with|in|using|use|an?|the|this|following|question"
    r"|or|two|few|single|simple|short|words?|phrase|sentence|number|digits?|directly)"
)
INSTRUCTION = (
    rf"(?>(?:{INSTRUCTION_WORD} )*{INSTRUCTION_KEYWORD}(?: (?:{INSTRUCTION_KEYWORD}|{INSTRUCTION_WORD})\b)*(?! *\w))"
)
PREAMBLE = (
    rf"(?:(?:(?:(?:look(?:ing)?|(?:take|have) a look) at|check out|based on|according to|given|judging by) {THE_PHOTO}"
    r"|(?:take|have) a look|from what you (?:can )?see|in your opinion|help me|q)(?: and|(?! *\w))"
    r"|(?<=<)image>|^\d\d?[.)](?![\s\S]*\d[.)]))"  # a number, unless it starts a list
)
FILLER = (
    r"(?:(?:hi+|he+y+a?|hello+|hiya|howdy|yo+|greetings|good (?:morning|afternoon|evening|day))"
    r"(?: (?:there|again|all|everyone|friend|bot|ai|mutan|model|computer))?"
    r"|ok(?:ay)?|alright|so+|well|u+m+|u+h+|h+m+|erm|oh|wow|cool|nice|great|wait|now|also|anyway|btw|lol|lmao|omg"
    r"|(?:ha){2,}h?|dude|bro|please|thanks|thank you|sorry|excuse me|honestly|just (?:curious|wondering)"
    r"|(?:(?:i have|i've got) )?(?:a |one more |another )?(?:quick )?question(?: for you)?"
    rf"|i(?:'?m| am) not sure|i can'?t tell|{INSTRUCTION})"
)
SEPARATOR = r"[\s,.!:;…–—-]"
LEADING_FILLERS_PATTERN = re.compile(
    rf"^\W*(?:(?:{FILLER}|{PREAMBLE}){SEPARATOR}+)+"
    rf"(?=(?:{QUESTION_WORD}|{AUXILIARY}|{REQUEST}|any|read)\b)",
    re.I,
)
TAG_QUESTION_PATTERN = re.compile(
    r"^(this|that|it|there|these|those|they|he|she)(?: (is|are)|'s) (.+),\s*(?:right|correct|(?:is|are)n'?t \w+)\W*$",
    re.I,
)
# The model takes these endings of a yes/no question for alternatives.
YES_NO_ENDING_PATTERN = re.compile(rf"^({AUXILIARY}\b.*?\w)\W+(?:yes or no|or (?:not|no|what))(?=\W*$)", re.I)
CLOSING = (
    r"(?:please|(?:and )?thanks?(?: you)?(?: (?:so much|very much|a lot|in advance))?|cheers|lol|lmao|(?:ha){2,}h?|bro)"
)
TRAILING_FILLERS_PATTERN = re.compile(
    rf"(?:(?<=[?.!])[\s(]*(?:{FILLER}|a:)\W*|(?<=\w),\s*(?:{CLOSING}|dude)|(?<=[\w?.!])\s+{CLOSING}"
    rf"|(?<=\w)[ \t\r]*[,(\n–—]\s*+{INSTRUCTION}\)?)(?=\W*$)",
    re.I,
)
# After these, a closing word is the subject of the question: "Does the sign say thank you?"
QUOTING_PATTERN = re.compile(r"\b(?:say|says|saying|said|read|reads|spell|word|words|to|a|the|his|her|giving)$", re.I)


def remove_fillers(text: str) -> str:
    """Return the question within `text`. Text that consists only of fillers is returned as it is."""
    text = LEADING_FILLERS_PATTERN.sub("", text)
    while (match := TRAILING_FILLERS_PATTERN.search(text)) and not QUOTING_PATTERN.search(text[: match.start()]):
        question = text[: match.start()]
        text = question + "?" * ("?" in text[match.end() :] and not question.endswith("?"))
    if (match := YES_NO_ENDING_PATTERN.match(text)) and not QUOTING_PATTERN.search(match[1]):
        return f"{match[1]}?"
    return TAG_QUESTION_PATTERN.sub(lambda match: f"{match[2] or 'is'} {match[1].lower()} {match[3]}?", text)
