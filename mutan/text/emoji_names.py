"""Replaces the emoji that stand for a word with their names."""

import re

import emoji

# Text that a noun or an adjective must follow.
INCOMPLETE_PATTERN = re.compile(
    r"(?:\b(?:an?|the|any|many|some|which|of|or|and|on|in|at|with|near|wearing|holding|eating|riding)"
    r"|^\W*(?:is|are) (?:the \w+|\w+))\s*$",
    re.I,
)
NAME_QUALIFIER_PATTERN = re.compile(r"_face(?:_with.*)?$|_(?:medium-)?(?:light|medium|dark)_skin_tone")


def replace_emoji(text: str) -> tuple[str, dict[str, str], dict[str, str]]:
    """Return the text without emoji, the names of those that became words, and the names of those left out."""
    result, end = "", 0
    replaced: dict[str, str] = {}
    ignored: dict[str, str] = {}
    for match in emoji.emoji_list(text):
        result, end, symbol = result + text[end : match["match_start"]], match["match_end"], match["emoji"]
        name = emoji.demojize(symbol, delimiters=("", ""))
        is_inside_sentence = re.search(r"\w\s*$", result) and re.match(r"\s*\w", text[end:])
        if INCOMPLETE_PATTERN.search(result) or (is_inside_sentence and not name.count("face")):
            replaced[symbol] = NAME_QUALIFIER_PATTERN.sub("", name).replace("_", " ")
            result = f"{result.rstrip()} {replaced[symbol]}"
        elif symbol not in replaced:
            ignored[symbol] = name.replace("_", " ")
        result += " " * text[end : end + 1].isalnum()
    return result + text[end:], replaced, ignored
