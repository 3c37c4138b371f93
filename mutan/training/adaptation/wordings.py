"""Which wordings of a question mean the same: function words, synonyms and paraphrases."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from ...model.adapter import TermKind
from ...text.lexicon import find_singular, load_lexicon
from ...text.premises import GENERIC_NOUNS
from ...text.tokenizer import PAD_INDEX, Vocabulary

FUNCTION_WORDS = frozenset(
    """a an the this that these those it its he she him his her they them their my our your i we you me 's is are was
    were am be been being do does did has have had can could of in at to for there here any some see
    seen shown show shows visible pictured photo photograph picture image pic exactly kind kinds type types sort
    get got currently now tell please know by""".split()
)
SYNONYMS = """what which how, name called named, price cost, color colour colored coloured, many number, made material,
    own owner whose belong, where place location located, breed species variety, asleep sleeping, big large size,
    cat kitten kitty, dog puppy pup doggy, horse pony, man guy, woman lady, child kid, person people, cup mug,
    food dish meal, brand make manufacturer"""
ATTRIBUTE_NOUNS = frozenset("name price breed age weight brand size number".split())
# Each group is one question. {x} is its subject, and {noun} is the last word of that.
PARAPHRASES = [
    "what is {x} 's name|what is the name of {x}|what is {x} called|what is {x} named|what is its name",
    "how much is {x}|how much does {x} cost|what does {x} cost|what is the price of {x}|what is the price",
    "how old is {x}|what is {x} 's age|what is the age of {x}",
    "how much does {x} weigh|how heavy is {x}|what is {x} 's weight|what is the weight of {x}",
    "who owns {x}|who is {x} 's owner|who is the owner of {x}|who does {x} belong to|whose is it",
    "what breed is {x}|what is {x} 's breed|what is the breed of {x}|what kind of {noun} is this",
]
_PATTERNS = [
    (re.compile(wording.format(x=r"((?:(?:the|this|that|my|our) (?:\S+ )?)?\S+)", noun=r"(\S+)")), group.split("|"))
    for group in PARAPHRASES
    for wording in group.split("|")
]


def list_paraphrases(words: Sequence[str]) -> list[tuple[str, ...]]:
    """Other wordings of the question, where the question encoder alone would not relate them."""
    for pattern, wordings in _PATTERNS:
        if match := pattern.fullmatch(" ".join(words)):
            subjects = [*match.groups(), "it"]
            texts = (
                wording.format(x=subject, noun=subject.split()[-1]) for subject in subjects for wording in wordings
            )
            return [tuple(text.split()) for text in dict.fromkeys(texts) if not re.search(r"\bit 's|of it", text)]
    return []


def create_term_tables(vocabulary: Vocabulary) -> tuple[Tensor, Tensor]:
    """`Adapter.term_ids` and `Adapter.term_kinds`. A word that is not English is taken for a name."""
    index = vocabulary.word_index
    groups = ([word for word in group.split() if word in index] for group in SYNONYMS.split(","))
    term_ids = {word: index[group[0]] for group in groups for word in group} | dict.fromkeys(FUNCTION_WORDS, PAD_INDEX)
    singulars = (find_singular(w, index) or w if len(w) > 3 and w not in term_ids else w for w in vocabulary.words)
    lexicon = load_lexicon()
    subjects = (lexicon.nouns | lexicon.object_nouns | lexicon.person_nouns) - GENERIC_NOUNS - ATTRIBUTE_NOUNS
    kinds = [
        TermKind.SUBJECT if word in subjects or word not in lexicon.english_words else TermKind.ATTRIBUTE
        for word in vocabulary.words
    ]
    for word_id in (PAD_INDEX, *(index[word] for word in ("what", "who") if word in index)):
        kinds[word_id] = TermKind.OPTIONAL
    return torch.tensor([term_ids.get(word, index[word]) for word in singulars]), torch.tensor(kinds)
