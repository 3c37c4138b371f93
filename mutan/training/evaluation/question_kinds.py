"""Sorts questions into the kinds on which the ranks are profiled."""

import re

from ..data.records import Row

# The first pattern that matches the question's words gives its kind. The names are shown to visitors.
KIND_PATTERNS = {
    "colour": r"colou?rs?",
    "left/right": r"(which|what) (side|way|direction|hand)|left or (\w+ ){0,2}right|right or (\w+ ){0,2}left",
    "either/or": r"or",
    "written text": r"says?|written|read|words?|letters?|name|brand|logo",
    "time/weather": r"time|^when|weather|season|how old|holiday|year",
    "place": r"^where|(what|which)( \w+ of)? (room|place|building|city|country)|this room",
    "material": r"made (of|from|out)|material",
    "sport": r"sports?|games?",
    "activity": r"doing",
    "holding/wearing": r"holding|wearing|riding|carrying",
    "food": r"foods?|fruits?|vegetables?|meat|toppings?|eating|drink|dish|meal",
    "animal": r"animals?|breed",
    "object": r"^what (is|are) (this|that|these|those|in|on|under|behind|next)|objects?|vehicles?|do you see",
}
ANSWER_TYPES = ("yes/no", "number")
QUESTION_KINDS = (*ANSWER_TYPES, *KIND_PATTERNS, "other")


def classify_question(row: Row) -> str:
    if row.answer_type in ANSWER_TYPES:
        return row.answer_type
    text = " ".join(row.words)
    return next((kind for kind, pattern in KIND_PATTERNS.items() if re.search(rf"\b({pattern})\b", text)), "other")
