"""The normal form of an answer, as the VQA metric defines it."""

import re
import unicodedata
from functools import lru_cache

YES_NO = ("yes", "no")
PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
NUMBERS = {"none": "0"} | {
    name: str(n) for n, name in enumerate("zero one two three four five six seven eight nine ten".split())
}
CONTRACTIONS = {
    word.replace("'", ""): word
    for word in """ain't aren't can't could've couldn't didn't doesn't don't hadn't hasn't haven't he'd he's how'd
    how'll how's isn't it'd it'll ma'am mightn't might've mustn't must've needn't o'clock shan't should've shouldn't
    someone's that's there's they'd they'll they're they've wasn't we've weren't what'll what're what's what've when's
    where'd where's who'd who'll who's who've why's won't would've wouldn't y'all you'd you'll you're you've""".split()
}


@lru_cache(2**17)
def normalize_answer(answer: str) -> str:
    """An answer as the metric compares it: no case, punctuation or articles, and small numbers as digits."""
    text = original = " ".join(unicodedata.normalize("NFKC", answer).lower().split())
    has_thousands_separator = re.search(r"\d,\d", original)
    for mark in PUNCTUATION:
        text = text.replace(
            mark, "" if has_thousands_separator or f"{mark} " in original or f" {mark}" in original else " "
        )
    words = [NUMBERS.get(w, w) for w in re.sub(r"\.(?!\d)", "", text).split() if w not in ("a", "an", "the")]
    return " ".join(CONTRACTIONS.get(w, w) for w in words)
