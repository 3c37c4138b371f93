"""Answers with chosen terms, built without a model."""

import numpy as np

from mutan.answer import Answer
from mutan.captions import Caption
from mutan.readout import AnswerDetails, Readout


def create_answer(terms, prior_terms=None, enabled_ranks=None, bias=None, question="What is it?", **fields):
    """`terms` and `prior_terms` map each answer to one value for each rank."""
    texts, bars = list(terms), np.float32(list(terms.values())).T
    prior = np.float32([prior_terms[text] for text in texts]).T if prior_terms else 0 * bars
    ranks = np.arange(len(bars))
    mask, bias = np.isin(ranks, ranks if enabled_ranks is None else enabled_ranks), np.float32(bias or [0] * len(texts))
    captions = [Caption(f"Rank {rank}", f"topic {rank}", "A rank.") for rank in ranks]
    readout, z = Readout(np.eye(len(texts), dtype=np.float32), bias, texts, captions), bars * mask[:, None]
    odds = np.exp(z.sum(0) + bias)
    top = sorted(zip(texts, (odds / odds.sum()).tolist(), strict=True), key=lambda pair: -pair[1])[:5]
    details = AnswerDetails(
        readout, z, lambda: prior, mask, np.arange(36, dtype=np.float32).reshape(2, 2, 9) / 9, False, None
    )
    defaults = {"confidence": 0.5, "unsure": False, "notices": [], "missing_objects": [], "corrections": {}}
    fields = defaults | vars(readout.compute_terms(z, top[0][0])) | fields
    return Answer(question=question, text=top[0][0], top=top, details=details, **fields)
