"""The rules that reword a question, in their order. They apply to visitors' questions and to training rows."""

import re

from .fillers import remove_fillers
from .indirect_questions import convert_indirect_question
from .remarks import remove_remarks, separate_remark
from .segmentation import is_question, rewrite_choices, split_sentences
from .wordings import normalize_wording

SYMBOL_NAMES = {"#": "number", "&": "and"}  # tokenization would drop them
SYMBOL_PATTERN = re.compile(rf"(?<!\S)[{''.join(SYMBOL_NAMES)}](?![^\s?])")


def rewrite_question(text: str) -> str:
    """Return `text`, which has no fillers, in the wording that the model answers best."""
    text = rewrite_choices(SYMBOL_PATTERN.sub(lambda match: SYMBOL_NAMES[match[0]], text))
    sentences = split_sentences(separate_remark(text))
    kept = remove_remarks(sentences)
    main_sentence = next(filter(is_question, kept), None) if len(kept) > 1 else None
    converted = [convert_indirect_question(s) if main_sentence in (s, None) else s for s in kept]
    return normalize_wording(text if converted == sentences else remove_fillers(" ".join(converted)))
