"""Column names and cell text: the conventions that reading and writing share."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..errors import InputError

REQUIRED_COLUMNS = ("image", "question")
EXAMPLE_ROW = '{"image": "cat.jpg", "question": "What is this?", "answers": ["cat"]}'
# Text that a spreadsheet would evaluate, after any apostrophes that already protect it. A signed number is not.
FORMULA_PATTERN = re.compile(r"'*\s*(?![+-][\d.,\s]*(?:[eE][+-]?\d+)?%?\Z)[=+@-]")


@lru_cache(1024)
def normalize_column_name(name: str) -> str:
    """Maps " Answer Type" to "answer_type"."""
    return "_".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def normalize_fields(fields: Mapping[str, Any], only_required: bool = False) -> dict[str, Any]:
    """The non-empty fields by normalized name. Raises InputError unless REQUIRED_COLUMNS hold text."""
    normalized: dict[str, Any] = {}
    for name, value in fields.items():
        key = normalize_column_name(name)
        is_empty = not value.strip() if isinstance(value, str) else value in (None, [], {})
        if not is_empty and (key in REQUIRED_COLUMNS or not only_required):
            if normalized.setdefault(key, value) is not value:
                raise InputError(f'"{key}" appears twice, in different letter case or spacing. Keep one.')
    for key in REQUIRED_COLUMNS:
        if key not in normalized:
            raise InputError(f'"{key}" is missing or empty.')
        if not isinstance(normalized[key], str):
            raise InputError(f'"{key}" must be a string, got {normalized[key]!r:.60}.')
    return normalized


def escape_formula(text: str) -> str:
    return f"'{text}" if FORMULA_PATTERN.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA_PATTERN.match(text) else text
