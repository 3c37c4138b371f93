"""The weights that a run starts from: a new model, or a trained one with more words, answers or layers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..backbone import BackboneSpec, load_resnet
from ..checkpoint import Checkpoint
from ..model import ModelConfig, MutanVQA
from ..preprocessing import normalize_pixels
from ..runtime import int8
from ..text.tokenizer import SPECIAL_TOKENS, Vocabulary, tokenize
from .data.feature_cache import FeatureCache
from .data.images import iterate_image_batches
from .data.records import Row
from .text_embeddings import TextEmbedder

INT8_CALIBRATION_IMAGES = 24
MAX_ANSWERS = 3600
MIN_ANSWER_WEIGHT = 1.5  # summed over all rows
ANCHOR_COUNT = 2000  # known words on which the projection of new words is fitted


def create_checkpoint(
    config: ModelConfig, rows: Sequence[Row], cache: FeatureCache, image_names: Sequence[str], word_count: int
) -> Checkpoint:
    """An untrained model with its frozen tables filled. Common words extend the vocabulary to `word_count`.

    `image_names` is a sample of the training images, for their statistics.
    """
    embedder, answers = TextEmbedder(cache.spec.config, cache.device), _list_frequent_answers(rows)
    row_words = _list_frequent_words(rows, answers)
    words = list(dict.fromkeys(row_words + embedder.list_common_words()))[: max(word_count, len(row_words))]
    model = MutanVQA(config, len(SPECIAL_TOKENS) + len(words), len(answers))

    aligned, basis = _project_with_pca(
        embedder.embed_with_clip([*answers, *words]), len(answers + row_words), config.aligned
    )
    lexical, _ = _project_with_pca(embedder.embed_with_minilm(words), len(row_words), config.lexical)
    model.answer_vectors.copy_(aligned[: len(answers)])
    model.question_encoder.word_vectors[len(SPECIAL_TOKENS) :] = torch.cat([aligned[len(answers) :], lexical], 1)

    encoder, sample = model.image_encoder, cache.read_features(image_names).to("cpu")
    roots, (_, pool) = sample.regions.flatten(0, 1), load_resnet(cache.spec.config)
    encoder.region_mean.copy_(roots.mean(0))
    encoder.region_std.copy_(roots.std(0).clamp(min=0.05))
    encoder.global_mean.copy_(F.normalize(sample.global_embedding, dim=-1).mean(0))
    encoder.global_basis.copy_(basis)
    encoder.region_basis.copy_(pool.value.weight.T @ pool.projection.weight.T @ basis)  # the pool on a single region
    encoder.region_center.copy_(roots.square().mean(0) @ encoder.region_basis)
    backbone = calibrate_backbone(cache.spec, cache.photo_directory, image_names)
    return Checkpoint(model, Vocabulary([*SPECIAL_TOKENS, *words], answers), backbone)


def calibrate_backbone(spec: BackboneSpec, photo_directory: Path, image_names: Sequence[str]) -> BackboneSpec:
    """`spec` with int8 tables measured on the first batch of `image_names` that has readable images."""
    size, cpu = spec.config.size, torch.device("cpu")
    _, images = next(iterate_image_batches(photo_directory, image_names, size, INT8_CALIBRATION_IMAGES, cpu))
    pixels = normalize_pixels(images)
    return replace(spec, int8_tables=int8.calibrate_trunk(load_resnet(spec.config, spec.delta)[0], pixels))


def extend_vocabulary(checkpoint: Checkpoint, rows: Sequence[Row], device: torch.device) -> Checkpoint:
    """`checkpoint` with the words and answers that `rows` add. Existing entries keep their index and weights."""
    known, state = checkpoint.vocabulary, checkpoint.model.state_dict()
    answers = [answer for answer in _list_frequent_answers(rows, min_weight=1) if answer not in known.answer_index]
    words = [word for word in _list_frequent_words(rows, answers) if word not in known.word_index]
    if not answers and not words:
        return checkpoint
    embedder, aligned_dim = TextEmbedder(checkpoint.backbone.config, device), checkpoint.model.config.aligned
    word_vectors, anchor_slice = state["question_encoder.word_vectors"], slice(len(SPECIAL_TOKENS), ANCHOR_COUNT)
    anchors, anchor_vectors = known.words[anchor_slice], word_vectors[anchor_slice]
    aligned = embedder.embed_with_clip([*anchors, *answers, *words]) @ state["image_encoder.global_basis"]
    aligned = _project_like_anchors(aligned, anchor_vectors[:, :aligned_dim])
    lexical = _project_like_anchors(embedder.embed_with_minilm([*anchors, *words]), anchor_vectors[:, aligned_dim:])
    state["answer_vectors"] = torch.cat([state["answer_vectors"], aligned[: len(answers)]])
    state["question_encoder.word_vectors"] = torch.cat([word_vectors, torch.cat([aligned[len(answers) :], lexical], 1)])
    for name in ("fusion.Wo.weight", "fusion.Wo.bias"):  # a new answer starts as the mean of the 100 rarest
        direct, shared = state[name].split([len(known.answers), aligned_dim])
        state[name] = torch.cat([direct, direct[-100:].mean(0).expand(len(answers), *direct.shape[1:]), shared])
    vocabulary = Vocabulary([*known.words, *words], [*known.answers, *answers])
    model = MutanVQA(checkpoint.model.config, len(vocabulary.words), len(vocabulary.answers))
    model.load_state_dict(state)
    return replace(checkpoint, model=model, vocabulary=vocabulary)


def add_optional_layers(model: MutanVQA) -> MutanVQA:
    """`model` with the default optional layers that it lacks. No score changes."""
    # `film` and `position` append inputs to the answer fusion. MCB has no weight that could mask those.
    names = ["glance", *([] if model.config.fusion == "mcb" else ["film", "position"])]
    defaults = ModelConfig()
    return rebuild_model(model, **{name: getattr(model.config, name) or getattr(defaults, name) for name in names})


def rebuild_model(model: MutanVQA, **changes: Any) -> MutanVQA:
    """A copy of `model` with `changes` to its config. Tensors that grow are padded with zeros."""
    word_count, answer_count = len(model.question_encoder.word_vectors), len(model.answer_vectors)
    rebuilt = MutanVQA(replace(model.config, **changes), word_count, answer_count).train(model.training)
    state = rebuilt.state_dict()
    for name, tensor in model.state_dict().items():
        if name in state:  # `changes` may remove a layer
            state[name].zero_()[tuple(map(slice, tensor.shape))] = tensor.cpu()
    return rebuilt


def _list_frequent_answers(rows: Sequence[Row], min_weight: float = MIN_ANSWER_WEIGHT) -> list[str]:
    weights: Counter[str] = Counter()
    for row in rows:
        weights.update(row.target)
    return [answer for answer, weight in weights.most_common(MAX_ANSWERS) if weight >= min_weight]


def _list_frequent_words(rows: Sequence[Row], answers: Sequence[str]) -> list[str]:
    counts = Counter(word for row in rows for word in row.words)
    words = [word for word, count in counts.most_common() if count >= 2]
    return list(dict.fromkeys(words + [word for answer in answers for word in tokenize(answer)]))


def _project_with_pca(vectors: Tensor, fit_count: int, dim: int) -> tuple[Tensor, Tensor]:
    """Unit vectors in the first `dim` principal components of `vectors[:fit_count]`, and that basis."""
    basis = torch.linalg.eigh(vectors[:fit_count].T.cov()).eigenvectors.flip(1)[:, :dim]
    return F.normalize((vectors - vectors[:fit_count].mean(0)) @ basis, dim=-1), basis


def _project_like_anchors(vectors: Tensor, anchor_targets: Tensor) -> Tensor:
    """Fits a ridge regression from the leading `vectors` to `anchor_targets`, and applies it to the other vectors."""
    anchors, others = F.pad(vectors, (0, 1), value=1).double().tensor_split([len(anchor_targets)])
    gram = anchors.T @ anchors + 1e-4 * torch.eye(anchors.shape[1])
    return F.normalize(others @ torch.linalg.solve(gram, anchors.T @ anchor_targets.double()), dim=-1).float()
