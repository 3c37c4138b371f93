"""What the photo adds to each rank's bar, and which regions it comes from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .answer import Answer
from .errors import InputError
from .features import EMBEDDING_DIM, REGION_DIM, Features
from .model import ImageEncoding, MutanVQA
from .readout import Readout
from .runtime.cuda_graphs import force_ieee_fp32
from .text.location_encoding import encode_locations
from .text.word_table import WordTable

INTEGRATION_STEPS = 16
PRIOR_CACHE_SIZE = 128


@dataclass(frozen=True, eq=False)
class Attribution:
    """`prior[r] + evidence[r]` is rank r's bar in `Answer.explain(answer, versus)`. Maps are computed on first use."""

    answer: str
    versus: str | None
    prior: list[float]  # the bars without a photo
    evidence: list[float]  # what the photo adds
    _integrate_gradients: Callable[[list[list[int]]], NDArray[np.float32]] = field(repr=False)

    @cached_property
    def evidence_maps(self) -> NDArray[np.float32]:
        """(R, rows, columns): `evidence_maps[r]` sums to `evidence[r]`."""
        return self._compute_maps([[rank] for rank in range(len(self.evidence))])

    def compute_map(self, rank: int | None = None) -> NDArray[np.float32]:
        """`evidence_maps[rank]`, or the sum over all ranks for None, in one backward pass instead of R."""
        ranks = range(len(self.evidence))
        if rank is not None and rank not in ranks:
            raise InputError(f"rank must be an integer from 0 to {ranks[-1]}, got {rank!r}.")
        return self._compute_maps([list(ranks) if rank is None else [rank]])[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the maps in place of the model."""
        return Attribution, (
            self.answer,
            self.versus,
            self.prior,
            self.evidence,
            partial(_sum_maps, self.evidence_maps),
        )

    def _compute_maps(self, rank_groups: list[list[int]]) -> NDArray[np.float32]:
        """The part of the whole-image inputs and the integration residual are spread evenly over the regions."""
        maps = self._integrate_gradients([[rank for rank in group if self.evidence[rank]] for group in rank_groups])
        totals = np.array([sum(self.evidence[rank] for rank in group) for group in rank_groups], np.float32)
        maps += (totals - maps.sum(1))[:, None] / maps.shape[1]
        return maps.reshape(len(maps), round(maps.shape[1] ** 0.5), -1)


def _sum_maps(maps: NDArray[np.float32], rank_groups: list[list[int]]) -> NDArray[np.float32]:
    return np.stack([maps[ranks].sum(0).ravel() for ranks in rank_groups])


class Attributor:
    """Compares a photo with no photo. It holds no ResNet, so an Answer that refers to it does not keep one alive."""

    def __init__(self, model: MutanVQA, word_table: WordTable, device: torch.device) -> None:
        self._model, self._word_table, self._device = model, word_table, device
        self.compute_prior_z = lru_cache(PRIOR_CACHE_SIZE)(self._compute_prior_z)

    @cached_property
    def blank_encoding(self) -> ImageEncoding:
        one, region_count = torch.ones(1, device=self._device), self._model.config.regions
        zeros = Features(one.new_zeros(1, region_count, REGION_DIM), one.new_zeros(1, EMBEDDING_DIM))
        with force_ieee_fp32(self._device):
            return self._model.encode_image(zeros, is_blank=one.bool())

    def attribute(
        self,
        encoding: ImageEncoding,
        words: Sequence[str],
        readout: Readout,
        result: Answer,
        answer: str | None,
        versus: str | None,
    ) -> Attribution:
        """`result` is the model's answer to `words` on `encoding`."""
        answer = result.text if answer is None else result.find_answer(answer)
        versus = None if versus is None else result.find_answer(versus)
        prior = result.explain_prior(answer, versus).ranks
        evidence = np.subtract(result.explain(answer, versus).ranks, prior).tolist()
        weights = readout.select_columns(answer, versus)[0]
        integrate_gradients = partial(self._integrate_gradients, encoding, words, weights)
        return Attribution(answer, versus, prior, evidence, integrate_gradients)

    @torch.inference_mode()
    def _compute_prior_z(self, words: tuple[str, ...]) -> NDArray[np.float32]:
        """(R, z): every rank's z_r without a photo."""
        word_ids = torch.tensor([self._word_table.encode([words])], device=self._device)
        with force_ieee_fp32(self._device):
            output = self._model(self.blank_encoding, word_ids, encode_locations(self._word_table, [words]))
        return output.stack_ranks()[0, 0].cpu().numpy()

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _integrate_gradients(
        self,
        encoding: ImageEncoding,
        words: Sequence[str],
        weights: NDArray[np.float32],
        rank_groups: list[list[int]],
    ) -> NDArray[np.float32]:
        """(groups, N): each region's integrated gradient of Σ z_r · `weights` over the ranks r of each group.

        The path is the straight line from the blank encoding to `encoding`, sampled by the midpoint rule. Each region
        has its own position on it, and the derivative in that position is gradient · (photo − blank).
        """
        device, region_count = self._device, self._model.config.regions
        steps = (torch.arange(INTEGRATION_STEPS, device=device) + 0.5) / INTEGRATION_STEPS
        positions = steps[:, None].repeat(1, region_count).requires_grad_()
        path = []
        for blank, photo in zip(self.blank_encoding, encoding, strict=True):
            position = positions if photo.ndim > 2 else steps  # a field without a region axis is of the whole image
            position = position.view(*position.shape, *[1] * (photo.ndim - position.ndim))
            path.append(torch.addcmul(blank, position, photo - blank))
        maps = np.zeros((len(rank_groups), region_count), np.float32)
        locations = encode_locations(self._word_table, [words] * INTEGRATION_STEPS, INTEGRATION_STEPS)
        with force_ieee_fp32(device):
            question = self._model.question_encoder(torch.tensor([self._word_table.encode([words])], device=device))
            question = question._make(x.expand(INTEGRATION_STEPS, *x.shape[1:]) for x in question)
            z = self._model.fuse(ImageEncoding(*path), question, locations).stack_ranks()
            bars: Tensor = z.mean((0, 1)) @ torch.tensor(weights, device=device)
            for index, ranks in enumerate(rank_groups):
                if ranks:
                    maps[index] = torch.autograd.grad(bars[ranks].sum(), positions, retain_graph=True)[0].sum(0).cpu()
        return maps
