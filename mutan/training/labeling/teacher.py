"""BLIP's soft answers to many questions on each image of a batch.

The weights and layers are those of transformers, called so that no work is repeated: an image is encoded once, its
questions are packed into one sequence without padding, and their answers are decoded as one tree of likely prefixes.

Axes: B images, Q questions on each, T tokens, W prefixes of one length.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoTokenizer, BlipForQuestionAnswering

from ...device import get_fastest_float_dtype

REPO, REVISION = "Salesforce/blip-vqa-base", "787b3d35d57e49572baabd22884b3d5a05acf072"
IMAGE_SIZE = 320  # a third less work than BLIP's own 384, for about one point of accuracy
HEAD_COUNT = 12
MIN_PREFIX_PROBABILITY = 0.025  # a less likely prefix is expanded only if it is the best of its question
MIN_ANSWER_PROBABILITY = 0.004
MAX_ANSWER_TOKENS = 8
TOP_K = 8  # answers to each question

KeysValues = tuple[Tensor, Tensor]


class TeacherAnswers(NamedTuple):
    texts: list[str]
    text_ids: Tensor  # (B, Q, TOP_K): indices into `texts`
    probabilities: Tensor  # (B, Q, TOP_K): 0 for padding

    def get_scores(self, image_index: int) -> list[dict[str, float]]:
        """For each question on one image, its likely answers with their probabilities, in descending order."""
        questions = map(zip, self.text_ids[image_index].tolist(), self.probabilities[image_index].tolist())
        return [{self.texts[text_id]: p for text_id, p in answers if p} for answers in questions]


class Teacher:
    def __init__(self, device: torch.device) -> None:
        self.device, self.dtype = device, get_fastest_float_dtype(device)
        self.tokenizer: Any = AutoTokenizer.from_pretrained(REPO, revision=REVISION)
        self.blip: Any = BlipForQuestionAnswering.from_pretrained(REPO, revision=REVISION, dtype=self.dtype)
        self.blip.requires_grad_(False).to(device)
        torch.backends.cuda.enable_cudnn_sdp(False)  # it would build a kernel for every new length
        # Tensor cores need the number of output tokens to be a multiple of 8.
        output = self.blip.text_decoder.cls.predictions.decoder
        padding = -output.out_features % 8
        self._output_layer = F.pad(output.weight, (0, 0, 0, padding)), F.pad(output.bias, (0, padding), value=-1e4)
        self._get_text = cache(self._detokenize)

    def tokenize_prompts(self, prompts: Sequence[str]) -> Tensor:
        """(prompts, T) token ids on the device, padded with 0. An empty prompt has no tokens and gets no answer."""
        encodings = self.tokenizer.backend_tokenizer.encode_batch(list(prompts))
        token_ids = np.zeros((len(prompts), max(map(len, encodings))), np.int64)
        for row, prompt, encoding in zip(token_ids, prompts, encodings, strict=True):
            row[: len(encoding)] = encoding.ids if prompt else 0
        return torch.from_numpy(token_ids).to(self.device)

    def encode_images(self, pixels: Tensor) -> Tensor:
        """(B, 1 + patches, width) from normalized pixels (B, 3, IMAGE_SIZE, IMAGE_SIZE)."""
        vit = self.blip.vision_model
        x = vit.embeddings(pixels.to(self.device, self.dtype), interpolate_pos_encoding=True)
        for layer in vit.encoder.layers:
            queries, keys, values = layer.self_attn.qkv(layer.layer_norm1(x)).chunk(3, -1)
            x = x + layer.self_attn.projection(_compute_attention(queries, keys, values, None))
            x = x + layer.mlp(layer.layer_norm2(x))
        return vit.post_layernorm(x)

    def answer_questions(self, image_states: Tensor, token_ids: Tensor) -> TeacherAnswers:
        """`image_states` come from `encode_images`, and `token_ids` (B, Q, T) from `tokenize_prompts`."""
        encoder = self.blip.text_encoder
        packed_ids, segment_ids, position_ids = _pack_questions(token_ids)
        mask = segment_ids[:, :, None] == segment_ids[:, None]
        states = _run_bert(encoder, packed_ids, position_ids, mask, None, _project_memory(encoder, image_states), None)
        memory = _project_memory(self.blip.text_decoder.bert, states)
        return self._decode_answers(memory, segment_ids, token_ids[..., 0] > 0)

    def _decode_answers(self, memory: list[KeysValues], segment_ids: Tensor, is_question: Tensor) -> TeacherAnswers:
        bert, config = self.blip.text_decoder.bert, self.blip.config.text_config
        batch_size, question_count = is_question.shape
        # Each open prefix (B, W) has a probability, a question, tokens, and a mask of its ancestors in `past`.
        probabilities = is_question.float()
        question_ids = torch.arange(question_count, device=self.device).expand(batch_size, -1)
        tokens = torch.full_like(question_ids, config.bos_token_id)[..., None]
        mask = is_question.new_zeros(batch_size, question_count, 0)
        best_finished, finished = torch.zeros_like(probabilities), []
        past: dict[int, KeysValues] = {}
        for depth in range(MAX_ANSWER_TOKENS):
            identity = torch.eye(tokens.shape[1], dtype=torch.bool, device=self.device).expand(batch_size, -1, -1)
            mask, memory_mask = torch.cat([mask, identity], 2), question_ids[:, :, None] == segment_ids[:, None]
            position_ids = torch.full_like(question_ids, depth)
            states = _run_bert(bert, tokens[..., -1], position_ids, mask, past, memory, memory_mask)
            extended, next_tokens = self._predict_next_tokens(states, probabilities)  # (B, W, TOP_K)

            is_end = next_tokens == config.sep_token_id
            ended = (extended * is_end).sum(-1) * (depth > 0)
            ended *= (ended >= MIN_ANSWER_PROBABILITY) | is_end[..., 0]
            answer_tokens = F.pad(tokens[..., 1:] * (ended > 0)[..., None], (0, MAX_ANSWER_TOKENS - depth))
            finished.append((question_ids, ended, answer_tokens))
            best_finished.scatter_reduce_(1, question_ids, ended, "amax")

            extended *= ~is_end
            best = best_finished.scatter_reduce(1, question_ids, extended.amax(-1), "amax").gather(1, question_ids)
            extended = (extended * (extended >= best.clamp(max=MIN_PREFIX_PROBABILITY)[..., None])).flatten(1)
            if not (width := int(extended.count_nonzero(1).max())):
                break
            probabilities, selected = extended.topk(width)
            parent_indices = torch.arange(batch_size, device=self.device)[:, None], selected // TOP_K
            question_ids, mask = question_ids[parent_indices], mask[parent_indices]
            tokens = torch.cat([tokens[parent_indices], next_tokens.flatten(1).gather(1, selected)[..., None]], 2)
        question_ids, probabilities, tokens = (torch.cat(column, 1) for column in zip(*finished, strict=True))
        return self._select_answers(question_ids, probabilities, tokens, question_count)

    def _predict_next_tokens(self, states: Tensor, prefix_probabilities: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities and last tokens of each prefix's TOP_K extensions. Padding skips the large output layer."""
        indices = prefix_probabilities.nonzero(as_tuple=True)
        hidden = self.blip.text_decoder.cls.predictions.transform(states[indices])
        top = F.linear(hidden, *self._output_layer).softmax(-1, torch.float32).topk(TOP_K)
        values, tokens = (x.new_zeros(*prefix_probabilities.shape, TOP_K).index_put_(indices, x) for x in top)
        return prefix_probabilities[..., None] * values, tokens

    def _select_answers(
        self, question_ids: Tensor, probabilities: Tensor, tokens: Tensor, question_count: int
    ) -> TeacherAnswers:
        """The TOP_K most probable finished prefixes of each question."""
        unique_tokens, text_ids = tokens.flatten(0, 1).unique(dim=0, return_inverse=True)
        belongs = question_ids[:, None] == torch.arange(question_count, device=self.device)[:, None]
        top = F.pad(probabilities[:, None] * belongs, (0, TOP_K)).topk(TOP_K)
        text_ids = F.pad(text_ids.view_as(question_ids), (0, TOP_K)).gather(1, top.indices.flatten(1))
        texts = [self._get_text(tuple(token_ids)) for token_ids in unique_tokens.tolist()]
        return TeacherAnswers(texts, text_ids.view_as(top.indices), top.values)

    def _detokenize(self, token_ids: tuple[int, ...]) -> str:
        text = self.tokenizer.backend_tokenizer.decode(list(token_ids))  # skips the padding
        for spaced, joined in ((" ' ", "'"), (" : ", ":"), (" - ", "-"), (". ", ".")):
            text = text.replace(spaced, joined)
        return text


def _pack_questions(token_ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Concatenates each image's questions. Returns (B, T) token ids, question indices (-1 for padding), positions."""
    question_length, token_ids = token_ids.shape[2], token_ids.flatten(1)
    length = -(-int(token_ids.count_nonzero(1).max()) // 8) * 8  # a multiple of 8, for tensor cores
    order = (token_ids == 0).byte().argsort(dim=1, stable=True)[:, :length]
    token_ids = token_ids.gather(1, order)
    return token_ids, (order // question_length).where(token_ids > 0, -1), order % question_length


def _project_memory(bert: Any, states: Tensor) -> list[KeysValues]:
    """The keys and values of `states` in each layer's cross-attention."""
    return [(a.key(states), a.value(states)) for a in (layer.crossattention.self for layer in bert.encoder.layer)]


def _run_bert(
    bert: Any,
    token_ids: Tensor,
    position_ids: Tensor,
    mask: Tensor,
    past: dict[int, KeysValues] | None,
    memory: list[KeysValues],
    memory_mask: Tensor | None,
) -> Tensor:
    """BLIP's text encoder or decoder on packed tokens. Their keys and values are appended to `past`."""
    x = bert.embeddings(token_ids, position_ids)
    for index, layer in enumerate(bert.encoder.layer):
        attention, cross = layer.attention, layer.crossattention
        keys, values = attention.self.key(x), attention.self.value(x)
        if past is not None:
            if index in past:
                keys, values = torch.cat([past[index][0], keys], 1), torch.cat([past[index][1], values], 1)
            past[index] = keys, values
        x = attention.output(_compute_attention(attention.self.query(x), keys, values, mask), x)
        x = cross.output(_compute_attention(cross.self.query(x), *memory[index], memory_mask), x)
        x = layer.output(layer.intermediate(x), x)
    return x


def _compute_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    q, k, v = (x.unflatten(-1, (HEAD_COUNT, -1)).transpose(1, 2) for x in (queries, keys, values))
    mask = None if mask is None else mask[:, None]
    if q.dtype != torch.bfloat16:
        return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
    # In bf16 on a CPU, explicit matrix products take half the time.
    bias = q.new_zeros(()) if mask is None else (~mask * q.new_tensor(-1e4)).expand(-1, HEAD_COUNT, -1, -1)
    q, k, v = (x.flatten(0, 1).contiguous() for x in (q, k, v))
    weights = torch.baddbmm(bias.flatten(0, 1) if bias.ndim else bias, q, k.mT, alpha=q.shape[-1] ** -0.5).softmax(-1)
    return (weights @ v).unflatten(0, (-1, HEAD_COUNT)).transpose(1, 2).flatten(2)
