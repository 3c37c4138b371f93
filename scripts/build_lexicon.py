"""Builds mutan/text/lexicon_data from word lists, a question bank and the shipped word vectors.

It needs the Python package wordfreq, and Debian's wordnet-base, wamerican{,-large,-huge} and wbritish{,-large}.
"""

import argparse
import gzip
import json
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import torch
from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional as F
from wordfreq import top_n_list, zipf_frequency

from mutan.checkpoint import Checkpoint
from mutan.text.lexicon import BOUNDARY, CODES_FILE, WORDS_FILE, find_singular
from mutan.text.tokenizer import remove_marks
from mutan.training.data.records import Row, read_rows
from mutan.training.initialization import extend_vocabulary

DICTIONARIES, WORDNET = Path("/usr/share/dict"), Path("/usr/share/wordnet")
ANIMAL, ARTIFACT, FOOD, NATURAL_OBJECT, PERSON, PLANT = 5, 6, 13, 17, 18, 20  # WordNet's lexicographer files
OBJECT_CATEGORIES = (ANIMAL, ARTIFACT, FOOD, PLANT)
OBJECT_USE_PATTERN = re.compile(
    r"^(?:(?:what colou?r (?:is|are)|where (?:is|are)|what is [io]n) the|is there a) (\w+(?: \w+)?)$"
)
PERSON_USE_PATTERN = re.compile(r"\b(?:the|this|these) (\w+) (?:wearing|holding|doing)\b")
FOREIGN_LANGUAGES = ("es", "fr", "de", "pt", "it", "nl", "pl", "sv", "tr", "id", "ro", "fil")
CODED_WORD_COUNT, ATOMS_PER_WORD, NEIGHBOR_COUNT = 30_000, 16, 512
LEXICAL_WEIGHT = 0.5  # a rare word's MiniLM half is a mean of word pieces, and says less than its CLIP half


def get_zipf(word: str) -> float:
    return zipf_frequency(word, "en")


def select_alphabetic(words: Iterable[str]) -> set[str]:
    return {word for word in words if word.isascii() and word.isalpha()}


def read_dictionary(*names: str) -> set[str]:
    text = unicodedata.normalize("NFD", " ".join((DICTIONARIES / name).read_text() for name in names))
    return select_alphabetic(remove_marks(text).split())


def read_recent_words() -> set[str]:
    return set(Path(__file__).with_name("recent_words.txt").read_text().partition("\n")[2].split())


def read_noun_categories() -> dict[str, list[int]]:
    """The lexicographer file of each sense of each common noun, most frequent sense first."""
    data, index = (
        [line.split() for line in (WORDNET / name).read_text().splitlines() if line[0] != " "]
        for name in ("data.noun", "index.noun")
    )
    synsets = {fields[0]: (int(fields[1]), fields[4 : 4 + 2 * int(fields[3], 16) : 2]) for fields in data}
    senses = {fields[0]: [synsets[offset] for offset in fields[-int(fields[2]) :]] for fields in index}
    categories = {noun: [category for category, lemmas in senses[noun] if noun in lemmas] for noun in senses}
    return {noun.replace("_", " "): values for noun, values in categories.items() if values}


def list_english_words(
    base_words: Sequence[str], questions: Sequence[Sequence[str]], categories: dict[str, list[int]]
) -> set[str]:
    """Ordinary words, and rarer ones unless they look like a typing error in a much more frequent word."""
    counts = Counter(word for words in questions for word in words)
    large = read_dictionary("american-english-large", "british-english-large")
    huge = select_alphabetic(categories) | read_dictionary("american-english-huge")
    rare = {w for w in large | huge if w.islower() and (w in large or (len(w) > 3 and get_zipf(w) >= 1.5))}
    objects = {noun for noun, senses in categories.items() if senses[0] in OBJECT_CATEGORIES}
    words = set(filter(str.islower, read_dictionary("american-english", "british-english"))) | read_recent_words()
    words |= {word for word in rare if word in objects or find_singular(word, objects)} | {"a", "i"}
    listed = rare | {word.lower() for word in large if get_zipf(word) >= 2}

    total = counts.total()
    zipfs = {word: max(get_zipf(word), math.log10(1e9 * (counts[word] + 0.01) / total)) for word in base_words}
    frequent = sorted(sorted(word for word in words if zipfs.get(word, 0) >= 3.3), key=lambda word: -zipfs[word])
    pairs = Counter(first + second for words in questions for first, second in pairwise(words))
    candidates = select_alphabetic([*top_n_list("en", 120_000), *base_words, *listed, *filter(str.islower, huge)])
    for word in sorted(candidates - words, key=lambda word: (len(word), word)):
        is_listed = word in listed or (word[-1] == "s" and word[-2:] != "ss" and len(word) > 4 and word[:-1] in words)
        if match := extractOne(word, frequent, scorer=OSA.distance, score_cutoff=1):
            max_gap = 3.5 if is_listed else 2.6 if len(word) < 5 else 2 if len(word) < 7 else 1.3
            is_word = zipfs[match[0]] - max(1, get_zipf(word)) < max_gap and (word in listed or get_zipf(word) >= 1.8)
        else:
            is_word = word in listed or get_zipf(word) >= 1 or word in zipfs
        is_malformed = word not in listed and (pairs[word] >= 100 or re.search(r"(.)\1\1", word))  # onthe, whaaat
        if counts[word] >= 5 or (is_word and not is_malformed):
            words.add(word)
    return words


def list_coded_words(english: set[str], base_words: Collection[str], categories: dict[str, list[int]]) -> list[str]:
    """The most frequent words that lack a vector, with priority for visible things. Plurals use their singular."""
    common, recent = read_dictionary("american-english-large"), read_recent_words()

    def compute_priority(word: str) -> float:
        is_object = not set(categories.get(word, ())).isdisjoint(OBJECT_CATEGORIES)
        return get_zipf(word) + 1.2 * is_object - 0.7 * (word not in common) + 9 * (word in recent)

    words = [w for w in sorted(english - set(base_words)) if len(w) > 2 and not (w[-1] == "s" and w[:-1] in english)]
    return sorted(sorted(words, key=compute_priority)[-CODED_WORD_COUNT:], key=len)  # equal lengths need less padding


def embed_words(checkpoint: Checkpoint, words: list[str]) -> Tensor:
    """The vectors that `mutan train --from` would give `words`."""
    extended = extend_vocabulary(checkpoint, [Row("", "", words * 2, {})], torch.device("cpu"))
    return extended.model.question_encoder.word_vectors[[extended.vocabulary.word_index[word] for word in words]]


def fit_sparse_codes(targets: Tensor, atoms: Tensor) -> tuple[Tensor, Tensor]:
    """Orthogonal matching pursuit among each target's nearest atoms. Returns atom indices and their weights."""
    neighbors = (targets @ atoms.T).topk(NEIGHBOR_COUNT).indices
    candidates, rows = atoms[neighbors], torch.arange(len(targets))[:, None]
    selected, residuals = neighbors[:, :0], targets[:, None]
    for count in range(1, ATOMS_PER_WORD + 1):
        selected = torch.cat([selected, (residuals @ candidates.mT).abs().argmax(-1)], 1)
        basis = candidates[rows, selected]
        weights = torch.linalg.solve(basis @ basis.mT + 1e-3 * torch.eye(count), basis @ targets[..., None])
        residuals = targets[:, None] - weights.mT @ basis
    return neighbors.gather(1, selected), weights[..., 0]


def write_codes(checkpoint: Checkpoint, vectors: Tensor) -> None:
    config = checkpoint.model.config
    scale = torch.tensor([1.0] * config.aligned + [LEXICAL_WEIGHT] * config.lexical)
    atoms = checkpoint.model.question_encoder.word_vectors * scale
    codes = [fit_sparse_codes(batch, atoms) for batch in (vectors * scale).split(16)]
    indices, weights = map(torch.cat, zip(*codes, strict=True))
    weights = (127 * weights / weights.abs().amax(1, keepdim=True)).round()
    decoded = F.embedding_bag(indices, atoms, per_sample_weights=weights, mode="sum")
    similarity = F.cosine_similarity(decoded[:, : config.aligned], vectors[:, : config.aligned]).mean()
    print(f"Mean cosine similarity of the decoded CLIP halves: {similarity:.3f}")
    CODES_FILE.write_bytes(save({"indices": indices.short(), "weights": weights.to(torch.int8)}))


def list_foreign_words() -> set[str]:
    """Frequent words of other languages in Latin script that are much rarer in English."""
    return {
        word
        for language in FOREIGN_LANGUAGES
        for word in select_alphabetic(top_n_list(language, 2500, ascii_only=True))
        if zipf_frequency(word, language) > get_zipf(word) + 1
    }


def count_bigrams(questions: Iterable[Sequence[str]]) -> dict[str, dict[str, int]]:
    counts = Counter(pair for words in questions for pair in pairwise([BOUNDARY, *words, BOUNDARY]))
    bigrams: dict[str, dict[str, int]] = defaultdict(dict)
    for (first, second), count in sorted(counts.items()):
        if count >= 2:
            bigrams[first][second] = count
    return bigrams


def count_matches(pattern: re.Pattern[str], questions: Iterable[Sequence[str]], nouns: Collection[str]) -> Counter[str]:
    """How often each noun is the pattern's group. A plural counts as its singular."""
    phrases = (match[1] for words in questions if (match := pattern.search(" ".join(words))))
    return Counter(phrase if phrase in nouns else find_singular(phrase, nouns) or phrase for phrase in phrases)


def classify_nouns(
    categories: dict[str, list[int]], vocabulary: Collection[str], questions: Sequence[Sequence[str]]
) -> dict[str, set[str]]:
    """An object is a word whose main use is a noun for one, or that questions treat as one ("bear", "stop sign")."""
    noun_margin: Counter[str] = Counter()
    for line in (WORDNET / "cntlist.rev").read_text().splitlines():
        key, _, tag_count = line.split()
        lemma, _, sense = key.partition("%")
        noun_margin[lemma] += int(tag_count) * (2 if sense[0] == "1" else -1)
    adjectives = {line.split()[0] for line in (WORDNET / "index.adj").read_text().splitlines()}
    nouns = {noun for noun in categories if noun in vocabulary and noun_margin[noun] >= (noun in adjectives)}
    objects = {noun for noun in nouns if categories[noun][0] in OBJECT_CATEGORIES}
    for phrase, count in count_matches(OBJECT_USE_PATTERN, questions, categories).items():
        modifier, _, head = phrase.rpartition(" ")
        senses = categories.get(
            phrase, [] if modifier or phrase in adjectives else [ARTIFACT]
        )  # WordNet lacks recent nouns and brands
        if modifier and modifier not in adjectives and not re.search(r"s |(?:ing|ed)$", phrase):
            senses = senses + categories.get(head, [])
        if count >= 2 and not {*OBJECT_CATEGORIES, NATURAL_OBJECT}.isdisjoint(senses):
            objects.add(phrase)
    persons = {noun for noun, count in count_matches(PERSON_USE_PATTERN, questions, categories).items() if count >= 2}
    persons = {noun for noun in persons if PERSON in categories.get(noun, [])[:1]}
    return {"nouns": nouns, "object_nouns": objects - persons, "person_nouns": persons}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("banks", nargs="+", type=Path, help="JSON Lines files of questions; never evaluation data")
    questions = [row.words for row in read_rows(parser.parse_args().banks)]
    checkpoint, categories = Checkpoint.load(), read_noun_categories()
    base_words, counts = checkpoint.vocabulary.words, Counter(word for words in questions for word in words)
    english = list_english_words(base_words, questions, categories)
    coded_words = list_coded_words(english, base_words, categories)
    write_codes(checkpoint, embed_words(checkpoint, coded_words))

    bigrams = count_bigrams(questions)
    phrases = {f"{first} {second}" for first in bigrams for second in bigrams[first]}
    word_sets = classify_nouns(categories, {*base_words, *coded_words, *phrases}, questions)
    word_sets |= {"rare_words": english - {*base_words, *coded_words}, "foreign_words": list_foreign_words()}
    word_sets["misspellings"] = select_alphabetic(base_words) - english
    content = {name: sorted(words) for name, words in word_sets.items()} | {
        "base_words": base_words,
        "coded_words": coded_words,
        "counts": {word: count for word, count in sorted(counts.items()) if word in english or not word.isalpha()},
        "bigrams": bigrams,
    }
    WORDS_FILE.write_bytes(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), mtime=0))


if __name__ == "__main__":
    main()
