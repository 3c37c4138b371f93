"""The measured role of each rank, from predictions on rows with answers."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ...captions import describe_ranks
from ...checkpoint import RankProfile
from ...model import MutanVQA
from ..data.records import Row
from .prediction import Predictions
from .question_kinds import ANSWER_TYPES, QUESTION_KINDS, classify_question

MIN_LEADING_SHARE = 0.3  # of the learned ranks' bars on a kind of question, for a rank to be captioned with that kind
MAX_CAPTION_LENGTH = 26  # characters that fit beside a bar
FAVORED_ANSWER_COUNT = 5


def compute_spread(bars: Tensor, rows: Sequence[Row]) -> float:
    """The mean total variation in mean |bar| / Σ|bar| between yes/no, number, colour and all other questions.

    It is 0 if they use the ranks alike, and 1 if they use disjoint ranks.
    """
    kinds = [kind if kind in (*ANSWER_TYPES, "colour") else "other" for kind in map(classify_question, rows)]
    shares = torch.stack(list(_average_by_kind(F.normalize(bars.abs(), p=1), kinds).values()))
    return torch.pdist(shares, p=1).mean().item() / 2 if len(shares) > 1 else 0.0


def compute_rank_profiles(predictions: Predictions, model: MutanVQA) -> list[RankProfile]:
    """Measures the bars that the chart shows: the answer's terms minus the runner-up's."""
    rows, answers, kinds = predictions.rows, predictions.answers, list(map(classify_question, predictions.rows))
    single_rank_scores = [
        [row.score_prediction(answers[answer_id]) for answer_id in answer_ids]
        for row, answer_ids in zip(rows, predictions.single_rank_answer_ids.tolist(), strict=True)
    ]
    share_by_kind = _average_by_kind(F.normalize(predictions.contrasts.abs(), p=1), kinds)
    accuracy_by_kind = _average_by_kind(100 * torch.tensor(single_rank_scores), kinds)
    captions = _choose_captions(share_by_kind, Counter(kinds), model.fusion.rank)
    captions += [caption.text for caption in describe_ranks(model, []) if caption.is_addition]
    return [
        RankProfile(
            caption=captions[rank],
            share={kind: round(values[rank].item(), 3) for kind, values in share_by_kind.items()},
            alone={kind: round(values[rank].item(), 1) for kind, values in accuracy_by_kind.items()},
            favours=favored_answers,
        )
        for rank, favored_answers in enumerate(_find_favored_answers(predictions))
    ]


def _average_by_kind(values: Tensor, kinds: Sequence[str]) -> dict[str, Tensor]:
    """The mean of `values` (rows, R) for each kind of question that occurs."""
    return {name: values[torch.tensor([k == name for k in kinds])].mean(0) for name in QUESTION_KINDS if name in kinds}


def _choose_captions(share_by_kind: dict[str, Tensor], row_counts: Counter[str], rank_count: int) -> list[str]:
    """For each of the first `rank_count` ranks, the kinds of question that it leads on, the most frequent first."""
    if rank_count == 1:
        return ["every question"]
    kinds_by_rank: list[list[str]] = [[] for _ in range(rank_count)]
    for kind, _ in row_counts.most_common():
        share, rank = F.normalize(share_by_kind[kind][:rank_count], p=1, dim=0).max(0)
        kinds = kinds_by_rank[rank]
        if kind != "other" and share >= MIN_LEADING_SHARE and len(", ".join([*kinds, kind])) <= MAX_CAPTION_LENGTH:
            kinds.append(kind)
    return [", ".join(kinds) or "no speciality" for kinds in kinds_by_rank]


def _find_favored_answers(predictions: Predictions) -> list[list[str]]:
    """For each rank, the predicted answers on which its share most exceeds its mean. Rare answers are discounted."""
    shares = F.normalize(predictions.bars, p=1).relu()
    excess, indices_by_answer = shares - shares.mean(0), defaultdict(list)
    for index, text in enumerate(predictions.get_answer_texts()):
        indices_by_answer[text].append(index)
    texts = list(indices_by_answer)
    strengths = torch.stack([excess[rows].sum(0) / (len(rows) + 10) ** 0.7 for rows in indices_by_answer.values()])
    order = strengths.argsort(dim=0, descending=True, stable=True)[:FAVORED_ANSWER_COUNT]
    return [[texts[index] for index in indices] for indices in order.T.tolist()]
