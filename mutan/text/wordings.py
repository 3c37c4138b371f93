"""Rewrites a question into an equivalent wording that the model answers better."""

import re

from .phrases import AUXILIARY, PHOTO
from .tokenizer import tokenize

# The patterns match tokens joined by spaces.
OF_PHOTO = rf"(?: (?:of|in) (?:the|this) {PHOTO})"
IS_SUBJECT = r"(?P<verb>is|are) (?!there )(?P<subject>(?:(?! or ).)+?)"

# VQA asks every count with "how many". "The number of the bus" is not a count.
COUNT_RULES = [
    (
        r"^(?:(?:what is|what(?= quantity)|give|give me|tell me) )?(?:the )?(?:total |exact )?"
        r"(?:number|no|count|quantity) of (?!(?:the|this|that|an?|his|her|my|on) |course\b)",
        "how many ",
    ),
    (
        r"^(?:what is )?(?:the )?(?:total (?:amount of )?|amount of )(?!of )(?=(?:\w+ )?(?:\w+[^\Wsiu]s|people)\b)",
        "how many ",
    ),
    (r"^(?!the |you |please )(\w+) count$", r"how many \1"),
    (r"^how much (?=(?:\w+ ){1,2}are\b|people\b)", "how many "),
    (r"(?<=\bthere )(?:at least one|one or more) (?!of |than )", "any "),
]
# The word order of an indirect question: "what color the car is"
NOT_A_NOUN = rf"(?:{AUXILIARY}|of|in|on|at|near|besides|about|come|indicates|suggests|shows)"
QUESTION_PHRASE = rf"(?:what|where|who|(?:what|which|how many|how)(?: (?:kind|type) of)? (?!{NOT_A_NOUN}\b)\w+)"
SHORT_SUBJECT = r"(?:it|he|she|they|there|this|these|those|that(?= \w+$)|(?:the|this|his|her|my) \w+(?: \w+)??)"
ORDER_RULES = [(rf"^({QUESTION_PHRASE}) (?!.*\bthat (?:is|are) )({SHORT_SUBJECT}) (is|are|was|were)\b", r"\1 \3 \2")]
COLOR_RULES = [(r"^how (is|are) ((?:the|this|that|these|those) .+) colou?red$", r"what color \1 \2")]
REGION = rf"(?:left|right|half|part{OF_PHOTO}|{PHOTO})"
SIDE_RULES = [
    (r"\b(left|right) ?hand(?= (?:side|corner)\b)", r"\1"),
    (r"(?<=\bthe )(left|right|top|bottom|upper|lower) ?most(?= (?!likely|probably|of\b))", r"\1"),
    (rf"\bupper(?=(?: or (?:the )?lower)? {REGION}\b)", "top"),
    (rf"\blower(?=(?: or (?:the )?top)? {REGION}\b)", "bottom"),
    (rf"\bwhich half(?={OF_PHOTO}| (?:is|are|has|shows|contains) the )", "which side"),
]


def _create_choice_rules(sides: str, prepositions: str, replacement: str) -> list[tuple[str, str]]:
    """Rules for a whole question that asks on which of two `sides` its subject is."""
    side = rf"(?:the )?(?:{sides})(?: side| half)?{OF_PHOTO}?"
    choice = rf"{side} or (?:(?:on|in|at|to) )?{side}"
    patterns = [
        rf"{IS_SUBJECT} (?:{prepositions}) {choice}",
        rf"(?P<verb>is|are) (?P<subject>the \w+) to {choice}",  # after a verb, "to the left" would be a direction
        rf"where {IS_SUBJECT} (?:(?:on|in|at|to) )?{choice}",
        rf"{choice} where {IS_SUBJECT}",
    ]
    return [(f"^{pattern}$", replacement) for pattern in patterns]


RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        *ORDER_RULES,
        *COUNT_RULES,
        *COLOR_RULES,
        *SIDE_RULES,
        *_create_choice_rules("left|right", "on|in", r"which side \g<verb> \g<subject> on"),
        *_create_choice_rules("top|bottom", "on|in|at", r"\g<verb> \g<subject> at the top or the bottom"),
    )
]


def normalize_wording(question: str) -> str:
    """Return `question` itself if no rule applies."""
    tokens = normalized = " ".join(tokenize(question))
    for pattern, replacement in RULES:
        normalized = pattern.sub(replacement, normalized)
    return question if normalized == tokens else normalized.replace(" 's", "'s").capitalize() + "?"
