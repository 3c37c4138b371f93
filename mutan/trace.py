"""The intermediate values of the MUTAN answer fusion for one question, in the symbols of `mutan.fusion`."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .fusion import MutanFusion
from .model import ImageEncoding, MutanVQA
from .runtime.cuda_graphs import force_ieee_fp32


class FusionTrace(NamedTuple):
    """For the learned ranks: z_r = q_side[r] * v_side[r]. The tensors are on the model's device."""

    q: Tensor
    v: Tensor
    q_tilde: Tensor  # (t_q,)
    v_tilde: Tensor  # (t_v,)
    q_side: Tensor  # (R, t_o): q~ M_r, with its bias
    v_side: Tensor  # (R, t_o): v~ N_r, with its bias
    m: Tensor  # (R, t_o, t_q), a view of the weights: Tc[:, :, k] = Σ_r m[r, k] ⊗ n[r, k]
    n: Tensor  # (R, t_o, t_v)


@torch.inference_mode()
def trace_fusion(model: MutanVQA, image: ImageEncoding, word_ids: Sequence[int]) -> FusionTrace | None:
    """None if the model's answer fusion is not MUTAN."""
    fusion, device = model.fusion, image.regions.device
    if not isinstance(fusion, MutanFusion):
        return None
    with force_ieee_fp32(device):
        question = model.question_encoder(torch.tensor([[word_ids]], device=device))
        q, v = question.q[0], model.attention(image, question).v[0]
        vectors = q, v, fusion.q_tilde(q), fusion.v_tilde(v), fusion.q_side(q), fusion.v_side(v)
    weights = (layer.weight.unflatten(0, (fusion.rank, -1)) for layer in (fusion.M, fusion.N))
    return FusionTrace(*(vector[0] for vector in vectors), *weights)
