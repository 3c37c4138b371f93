"""The whole network, and the one scoring path that inference, evaluation and training share."""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..features import Features
from ..fusion import ConcatFusion, Fusion, McbFusion, MlbFusion, MutanFusion, TuckerFusion
from .adapter import Adapter
from .attention import Attention
from .config import FUSION_NAMES, ModelConfig
from .image_encoder import ImageEncoder, ImageEncoding
from .layers import create_norm_gelu
from .location import LocationQueries, compute_location_z
from .question_encoder import QuestionEncoder, QuestionEncoding

GATE_GAIN = 4  # unit vectors need large gates, which this lets training reach sooner


class ModelOutput(NamedTuple):
    learned_z: Tensor  # (B, Q, learned ranks, t_o)
    match_z: Tensor  # (B, Q, match ranks and the location rank, aligned)
    adapter_z: Tensor  # (B, Q, 1, the adapter's answers), or (B, Q, 0, 0) without an adapter
    attention_logits: Tensor  # (B, Q, G, attention ranks, N)

    def mask_ranks(self, rank_mask: Tensor) -> "ModelOutput":
        """Zeroes the ranks at which `rank_mask` (R,) is false."""
        *groups, attention_logits = self
        masks = rank_mask[:, None].split([z.shape[-2] for z in groups])
        return ModelOutput._make([*(z.where(mask, 0) for z, mask in zip(groups, masks, strict=True)), attention_logits])

    def stack_ranks(self) -> Tensor:
        """(B, Q, R, z): every rank's z_r in the wider core, where each kind of rank has its own block of z."""
        groups = self[:-1]
        starts = [0, *accumulate(z.shape[-1] for z in groups)]
        return torch.cat([F.pad(z, (starts[i], starts[-1] - starts[i + 1])) for i, z in enumerate(groups)], -2)


class ModelSizes(NamedTuple):
    q: int
    v: int
    match_ranks: int
    parameters: dict[str, int]  # "full_tensor", "dense_core" for MUTAN, and the loaded fusion under its name


class MutanVQA(nn.Module):
    """Every path to a score runs through one rank or the bias, and only linear maps follow the ranks.

    The answer fusion has A + `aligned` outputs: one for each answer, and a vector that is matched with the answers'
    own. The match ranks add gate(q) × vector to that vector, for each glimpse, the image and the question's words.
    Each is a rank of a wider core in which M_r has equal columns and N_r selects, or the reverse. The location rank
    adds to the same vector. Adapted weights have one more rank, the last, which is `adapter`.
    """

    answer_vectors: Tensor

    def __init__(self, config: ModelConfig, word_count: int, answer_count: int) -> None:
        super().__init__()
        self.config, q_dim = config, 2 * config.width
        self.question_encoder = QuestionEncoder(config, word_count)
        self.image_encoder = ImageEncoder(config)
        self.attention = Attention(config)
        self.dropout = nn.Dropout(config.dropout)
        self.fusion = _create_answer_fusion(config, q_dim, self.attention.output_dim, answer_count + config.aligned)
        self.match_rank_count = config.glimpses + 2 if config.match_ranks else 0
        self.match_gates = nn.Linear(q_dim, self.match_rank_count) if config.match_ranks else None
        self.register_buffer("answer_vectors", torch.zeros(answer_count, config.aligned))
        self.adapter: Adapter | None = None

    @property
    def rank(self) -> int:
        return self.fusion.rank + self.match_rank_count + self.config.location_rank + bool(self.adapter)

    def encode_image(self, features: Features, is_blank: Tensor | None = None) -> ImageEncoding:
        if is_blank is None:
            is_blank = features.regions.new_zeros(len(features.regions), dtype=torch.bool)
        fields = self.image_encoder(features, is_blank)
        matches = fields[2][:, :0]
        if self.adapter:
            matcher = self.adapter.image_matcher
            matches = matcher(matcher.describe_images(self.image_encoder, features)) * ~is_blank[:, None]
        return ImageEncoding._make([*fields, self.attention.fusion.v_side(fields[0]), matches])

    def forward(self, image: ImageEncoding, word_ids: Tensor, locations: LocationQueries | None = None) -> ModelOutput:
        return self.fuse(image, self.question_encoder(word_ids), locations)

    def fuse(
        self, image: ImageEncoding, question: QuestionEncoding, locations: LocationQueries | None = None
    ) -> ModelOutput:
        """Without `locations`, the location rank is 0. They may be on any device."""
        v, aligned, attention_logits = self.attention(image, question)
        vectors = torch.cat([aligned, question.answer_query.unsqueeze(2)], 2)
        gates = self.match_gates
        match_z = GATE_GAIN * gates(question.q).unsqueeze(-1) * vectors if gates else vectors[:, :, :0]
        if self.config.location_rank:
            location_z = self._compute_location_z(image, locations) if locations else torch.zeros_like(vectors[:, :, 0])
            match_z = torch.cat([match_z, location_z.unsqueeze(2)], 2)
        adapter_z = vectors[:, :, :0, :0]
        if self.adapter:
            adapter_z = self.adapter(image.adapter_matches, question, self.question_encoder.word_vectors).unsqueeze(2)
        return ModelOutput(self.fusion.z(question.q, self.dropout(v)), match_z, adapter_z, attention_logits)

    def compute_scores(self, output: ModelOutput) -> Tensor:
        """(B, Q, A): the logits of the answers."""
        y = self.fusion.Wo(self.dropout(output.learned_z.sum(-2)))
        scores = self._project_to_answers(y + F.pad(output.match_z.sum(-2).to(y.dtype), (len(self.answer_vectors), 0)))
        return self.adapter.add_to_scores(scores, output.adapter_z.sum(-2)) if self.adapter else scores

    def compute_readout(self) -> tuple[Tensor, Tensor]:
        """The wider core's Wo (z, A) and the bias (A,), centered on their mean over the answers.

        `output.stack_ranks() @ Wo` gives the bars. With the bias they sum to the centered `compute_scores(output)`.
        """
        Wo = torch.cat([self._project_to_answers(self.fusion.Wo.weight.T), self.answer_vectors.T])
        if self.adapter:
            Wo = torch.cat([Wo, F.one_hot(self.adapter.answer_ids, Wo.shape[1]).to(Wo.dtype)])
        bias = self._project_to_answers(self.fusion.bias)
        return Wo - Wo.mean(-1, keepdim=True), bias - bias.mean()

    def get_sizes(self) -> ModelSizes:
        q, v, answer_count = 2 * self.config.width, self.attention.output_dim, len(self.answer_vectors)
        counts = {"full_tensor": q * v * answer_count}
        if isinstance(self.fusion, MutanFusion):
            t_q, t_v, t_o = self.fusion.core_shape
            counts["dense_core"] = q * t_q + v * t_v + t_q * t_v * t_o + t_o * answer_count
        counts[self.config.fusion] = sum(parameter.numel() for parameter in self.fusion.parameters())
        return ModelSizes(q, v, self.match_rank_count, counts)

    def _compute_location_z(self, image: ImageEncoding, locations: LocationQueries) -> Tensor:
        locations = LocationQueries._make(field.to(image.regions.device) for field in locations)
        nouns = self.question_encoder(locations.noun_ids.flatten(1, 2))
        region_weights = self.attention.locate_nouns(image, nouns).unflatten(1, (-1, 2))
        return compute_location_z(locations, region_weights, self.answer_vectors)

    def _project_to_answers(self, y: Tensor) -> Tensor:
        direct, aligned = y.split(list(self.answer_vectors.shape), -1)
        return direct + aligned @ self.answer_vectors.T


def _create_answer_fusion(config: ModelConfig, q_dim: int, v_dim: int, out_dim: int) -> Fusion:
    width, core = config.width, config.core
    match config.fusion:
        case "mutan":
            fusion = MutanFusion(q_dim, v_dim, out_dim, (width, width, core), config.rank, create_norm_gelu)
            nn.init.ones_(fusion.N.bias)  # so that the question alone gives a gradient in the first steps
            return fusion
        case "tucker":
            return TuckerFusion(q_dim, v_dim, out_dim, (width // 4, width // 4, core // 2), create_norm_gelu)
        case "mlb":
            return MlbFusion(q_dim, v_dim, out_dim, 3 * core, create_norm_gelu)
        case "mcb":
            return McbFusion(q_dim, v_dim, out_dim, 8 * width)
        case "concat":
            return ConcatFusion(q_dim, v_dim, out_dim)
    raise ValueError(f"fusion must be one of {', '.join(FUSION_NAMES)}, got {config.fusion!r}.")
