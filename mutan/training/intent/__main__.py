"""Fits the intent classifier on sampled templates and a bank of VQA questions, and overwrites CLASSIFIER_FILE."""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import torch
from safetensors.numpy import save
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm, trange
from transformers import AutoModel, AutoTokenizer

from ...backbone import BackboneConfig
from ...text.intent import CLASSIFIER_FILE, UNKNOWN_WORD_INDEX, Intent, encode_words
from ...text.validation import ERROR_MESSAGES
from ..data.records import Row, read_rows
from ..text_embeddings import MINILM_REPO, MINILM_REVISION, TextEmbedder
from .dataset import (
    CUE_WEIGHT,
    SAMPLED_BATCH_COUNT,
    TEMPLATE_ROWS_PER_BATCH,
    add_noise,
    compute_bank_targets,
    encode_questions,
    sample_training_data,
)
from .grammar import Grammar
from .network import SEPARATOR_INDEX, IntentNetwork

STEP_COUNT, LEARNING_RATE, WORD_DROPOUT = 5000, 4e-3, 0.01
BANK_ROWS_PER_BATCH = 80
BANK_REJECTION_RATE = 0.0027  # many of these rows are real judgements
MINING_INTERVAL, MINING_PRIORITY = 900, 60  # steps between passes over the bank; the sampling weight of an error


@torch.no_grad()
def compute_priorities(network: IntentNetwork, batches: Sequence[Tensor], targets: Tensor) -> Tensor:
    """Sampling weights that favor hard negatives. A confident error is more often a wrong label, and is left out."""
    probabilities = torch.cat([network.eval()(word_ids).softmax(1) for word_ids in batches])
    network.train()
    errors = (probabilities * (targets < CUE_WEIGHT))[:, [intent in ERROR_MESSAGES for intent in Intent]].sum(1)
    return 1 + MINING_PRIORITY * errors.sqrt() * ((errors > 0.03) & (errors < 0.97))


@torch.no_grad()
def embed_words(words: Sequence[str]) -> Tensor:
    """MiniLM's sentence embedding of each word, which captures its meaning, and its input embedding."""
    tokenizer = AutoTokenizer.from_pretrained(MINILM_REPO, revision=MINILM_REVISION)
    model = AutoModel.from_pretrained(MINILM_REPO, revision=MINILM_REVISION)
    vectors = torch.zeros(len(words), model.config.hidden_size)
    order = torch.tensor(list(map(len, tokenizer(list(words)).input_ids))).argsort()  # minimizes padding
    for indices in tqdm(order.split(256), "Word vectors"):
        inputs = tokenizer([words[index] for index in indices], padding=True, return_tensors="pt")
        vectors[indices] = (model(**inputs).last_hidden_state * inputs.attention_mask[..., None]).sum(1)
    input_vectors = TextEmbedder(BackboneConfig(), torch.device("cpu")).embed_with_minilm(words)
    return torch.cat([F.normalize(vectors), input_vectors], 1)


@torch.no_grad()
def calibrate_judgement_bias(network: IntentNetwork, batches: Sequence[Tensor], row_counts: Tensor) -> None:
    """Shift the JUDGEMENT logit so that it is the largest for BANK_REJECTION_RATE of the bank's rows."""
    logits, index = torch.cat([network.eval()(word_ids) for word_ids in batches]), list(Intent).index(Intent.JUDGEMENT)
    margins = logits[:, index] - logits.index_fill(1, torch.tensor(index), -torch.inf).amax(1)
    network.output.bias[index] -= margins.repeat_interleave(row_counts).quantile(1 - BANK_REJECTION_RATE)


def fit_classifier(bank: Sequence[Row]) -> None:
    rng = random.Random(0)
    torch.manual_seed(0)
    row_counts = Counter(tuple(row.words) for row in bank)
    grammar, questions = Grammar(rng), list(row_counts)
    samples, cue_words = sample_training_data(bank, questions, grammar)
    minilm_tokens = AutoTokenizer.from_pretrained(MINILM_REPO, revision=MINILM_REVISION).get_vocab()
    known_words = {token for token in minilm_tokens if token.isascii() and token.isalpha()}
    known_words |= {word for group in samples.values() for words in group for word in words}
    known_words |= {word for word, count in Counter(chain(*questions)).items() if count > 1}
    vocabulary = ["[UNK]", *sorted(known_words)]
    word_index = {word: index for index, word in enumerate(vocabulary)}

    bank_targets, priorities = compute_bank_targets(questions, cue_words), torch.ones(len(questions))
    targets = torch.eye(len(Intent)).repeat_interleave(torch.tensor(list(TEMPLATE_ROWS_PER_BATCH.values())), 0)
    bank_batches = [encode_questions(questions[i : i + 1000], word_index) for i in range(0, len(questions), 1000)]
    network = IntentNetwork(embed_words(vocabulary))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, STEP_COUNT, pct_start=0.1)
    for step in trange(STEP_COUNT, desc="Training"):
        if step and step % MINING_INTERVAL == 0:
            priorities = compute_priorities(network, bank_batches, bank_targets)
        batch = [
            words for group in samples.values() for words in group[step % SAMPLED_BATCH_COUNT :: SAMPLED_BATCH_COUNT]
        ]
        rows = torch.multinomial(priorities, BANK_ROWS_PER_BATCH, replacement=True)
        batch += [grammar.add_affixes(list(questions[row])) for row in rows.tolist()]
        word_ids = encode_questions([add_noise(words, word_index, rng) for words in batch], word_index)
        word_ids[(torch.rand(len(word_ids)) < WORD_DROPOUT) & (word_ids != SEPARATOR_INDEX)] = UNKNOWN_WORD_INDEX
        log_probabilities = network(word_ids).log_softmax(1)
        losses = -(log_probabilities + torch.cat([targets, bank_targets[rows]]).log()).logsumexp(1)
        optimizer.zero_grad()
        losses.mean().backward()
        optimizer.step()
        schedule.step()

    calibrate_judgement_bias(network, bank_batches, torch.tensor(list(row_counts.values())))
    word_lists = {"words": vocabulary, "sensitive_words": sorted(cue_words[Intent.JUDGEMENT] & known_words)}
    tensors = network.export_tensors() | {name: encode_words(words) for name, words in word_lists.items()}
    CLASSIFIER_FILE.write_bytes(save(tensors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("banks", nargs="+", type=Path, help="JSON Lines files of questions and answers")
    fit_classifier(read_rows(parser.parse_args().banks))
