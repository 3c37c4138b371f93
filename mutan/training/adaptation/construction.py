"""Stores examples in an adapter, beside the rows of an earlier adaptation if there was one."""

import random
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ...checkpoint import Checkpoint
from ...model.adapter import Adapter
from ...model.config import AdapterConfig
from ...text.tokenizer import tokenize
from ..labeling.templates import CATEGORY_BY_NOUN, generate_query
from .encoding import BATCH_SIZE, EncodedExamples, match_images
from .examples import Example
from .wordings import create_term_tables

SAME_IMAGE_SCORE, SAME_QUESTION_COSINE = 0.8, 0.999
MIN_VOTING_IMAGES = 3  # with one answer; fewer may show an individual, such as one cat, rather than a category
MIN_VOTE_THRESHOLD, VOTE_REACH, NO_VOTE_THRESHOLD = 0.35, 0.3, 2.0


def create_empty_adapter(checkpoint: Checkpoint) -> Adapter:
    adapter = Adapter(AdapterConfig(), checkpoint.model.config, len(checkpoint.vocabulary.words))
    torch.nn.init.orthogonal_(adapter.image_matcher.projection, generator=torch.Generator().manual_seed(0))
    # Unless the mean q of everyday questions is subtracted, any two questions are similar.
    rng, kinds = random.Random(0), ["identity", "scene", "category", "presence", "color", "count", "choice"] * 40
    questions = [tokenize(generate_query(kind, rng.choice(list(CATEGORY_BY_NOUN)), rng).question) for kind in kinds]
    word_ids = torch.tensor([checkpoint.vocabulary.encode(questions)])
    adapter.question_mean = checkpoint.model.question_encoder(word_ids).q[0].mean(0)
    return adapter.half().float()  # as it will be stored


def extend_adapter(
    previous: Adapter, checkpoint: Checkpoint, examples: Sequence[Example], encoded: EncodedExamples
) -> Adapter:
    """A new adapter, in which an example replaces the row of `previous` on the same image and question."""
    device, old = encoded.targets.device, previous.config
    previous.term_ids, previous.term_kinds = (t.to(device) for t in create_term_tables(checkpoint.vocabulary))
    is_paraphrase = torch.tensor([example.is_paraphrase for example in examples], device=device)
    view_images = [old.images + index for index, views in enumerate(encoded.views) for _ in views.keys]
    added = {
        "question_keys": previous.compute_question_keys(encoded.questions.q),
        "question_terms": previous.find_terms(encoded.questions.word_ids),
        "question_is_generated": encoded.question_ids[~is_paraphrase].bincount(minlength=len(encoded.questions.q)) == 0,
        "image_matcher.view_keys": torch.cat([views.keys for views in encoded.views]),
        "image_matcher.view_layouts": torch.cat([views.layouts for views in encoded.views]),
        "image_matcher.view_images": torch.tensor(view_images),
        "row_questions": old.questions + encoded.question_ids,
        "row_images": old.images + encoded.image_ids,
        "row_answers": encoded.answer_ids,
        "row_targets": encoded.targets,
        "row_log_probabilities": encoded.log_probabilities.gather(1, encoded.answer_ids).float(),
        "row_is_typed": torch.tensor([example.is_typed for example in examples]),
        "row_is_paraphrase": is_paraphrase,
        "row_vote_thresholds": torch.zeros(len(examples)),
    }
    state = previous.state_dict() | {"row_answers": previous.answer_ids[previous.row_answers]}
    state |= {name: torch.cat([state[name], tensor.to(device)]) for name, tensor in added.items()}
    if old.rows:
        image_ids = _merge_duplicates([encoded.match_images(previous.image_matcher).copy_score.T], SAME_IMAGE_SCORE)
        cosines = (keys @ added["question_keys"].T for keys in previous.question_keys.split(BATCH_SIZE))
        kept_rows = _select_rows(state, image_ids, _merge_duplicates(cosines, SAME_QUESTION_COSINE))
        state |= {name: tensor[kept_rows] for name, tensor in state.items() if name.startswith("row_")}
    state["answer_ids"], state["row_answers"] = state["row_answers"].unique(return_inverse=True)

    config = AdapterConfig(
        rows=len(state["row_images"]),
        questions=len(state["question_keys"]),
        images=old.images + len(encoded.views),
        views=old.views + len(view_images),
        answers=len(state["answer_ids"]),
    )
    adapter = Adapter(config, checkpoint.model.config, len(checkpoint.vocabulary.words)).to(device)
    adapter.load_state_dict(state)
    adapter.row_vote_thresholds = _compute_vote_thresholds(adapter)
    return adapter.half().float()  # as it will be stored


def _merge_duplicates(similarities: Iterable[Tensor], threshold: float) -> Tensor:
    """Ids for the old items and then the new ones, given batches of rows of their (old, new) similarities.

    An old item that equals a new one gets its id.
    """
    old_ids, old_count, new_count = [], 0, 0
    for batch in similarities:
        (values, nearest), new_count = batch.max(1), batch.shape[1]
        own_ids = new_count + old_count + torch.arange(len(batch), device=batch.device)
        old_ids.append(nearest.where(values > threshold, own_ids))
        old_count += len(batch)
    return torch.cat([*old_ids, torch.arange(new_count, device=old_ids[0].device)])


def _select_rows(state: dict[str, Tensor], image_ids: Tensor, question_ids: Tensor) -> list[int]:
    """For each image and question, the last typed row, else the last row."""
    keys = list(
        zip(image_ids[state["row_images"]].tolist(), question_ids[state["row_questions"]].tolist(), strict=True)
    )
    return sorted({keys[row]: row for row in state["row_is_typed"].byte().argsort(stable=True).tolist()}.values())


def _compute_vote_thresholds(adapter: Adapter) -> Tensor:
    """A row's vote reaches as far as the other images with its answer suggest. Copies of its image do not count."""
    matcher = adapter.image_matcher
    is_whole = F.pad(matcher.view_images.diff(), (1, 0), value=1).bool()
    similarity = match_images(matcher, matcher.view_keys[is_whole], matcher.view_layouts[is_whole])
    cosines = similarity.cosine * (similarity.gate == 0)
    thresholds = torch.full_like(adapter.row_vote_thresholds, NO_VOTE_THRESHOLD)
    answers = adapter.row_answers[:, 0].where(~adapter.row_is_paraphrase, -1)
    for answer in range(adapter.config.answers):
        rows = (answers == answer).nonzero()[:, 0]
        images, image_indices = adapter.row_images[rows].unique(return_inverse=True)
        if len(images) < MIN_VOTING_IMAGES:
            continue
        peer_cosines = cosines[images[:, None], images].topk(MIN_VOTING_IMAGES - 1, 0).values[-1, image_indices]
        reach = (peer_cosines - VOTE_REACH).clamp(min=MIN_VOTE_THRESHOLD)
        thresholds[rows] = reach.where(peer_cosines > 0, NO_VOTE_THRESHOLD)
    return thresholds
