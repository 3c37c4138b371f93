"""The live values of the "Learn the paper" figure, which static/learn draws."""

from functools import cache
from typing import Any

from torch import Tensor

import mutan
from mutan.fusion import McbFusion

from .view import Result

VECTOR_LENGTH = 48  # the leading entries shown of q, v, q~ and v~
SLICE_COUNT = 16  # the leading entries shown of z, and the side of the corner shown of each slice


def compute_live_values(vqa: mutan.VQA, photo: mutan.Photo, result: Result) -> dict[str, Any] | None:
    """None if the loaded fusion is not MUTAN."""
    if (trace := vqa.trace(photo, result.question)) is None:
        return None
    chart, mcb, q, v = result.chart, _create_mcb(len(trace.q), len(trace.v)), trace.q.cpu(), trace.v.cpu()
    vectors = {"q": q, "v": v, "qTilde": trace.q_tilde, "vTilde": trace.v_tilde}
    vectors |= {"qSigned": q * mcb.s_q, "vSigned": v * mcb.s_v, "sketch": mcb.z(q, v)[0]}
    sides = (trace.q_side, trace.v_side, trace.m[..., :SLICE_COUNT], trace.n[..., :SLICE_COUNT])
    ranks = [
        dict(
            zip(("qSide", "vSide", "m", "n"), (_round_values(side[rank, :SLICE_COUNT]) for side in sides), strict=True)
        )
        | {"label": row.caption.label, "caption": row.caption.text, "isEnabled": row.is_enabled, "bar": row.difference}
        for rank, row in enumerate(chart.rows[: len(trace.m)])
    ]
    return {
        "vectors": {name: _round_values(vector[:VECTOR_LENGTH]) for name, vector in vectors.items()},
        "ranks": ranks,
        "bars": {
            "learned": sum(row.difference for row in chart.rows[: len(ranks)]),
            "added": sum(row.difference for row in chart.rows[len(ranks) : -1]),
            "bias": chart.rows[-1].difference,
            "total": chart.total.difference,
        },
        "texts": {"question": result.answer.question, "answer": chart.answer, "versus": chart.versus}
        | {"odds": chart.odds_sentence},
    }


@cache
def _create_mcb(q_dim: int, v_dim: int) -> McbFusion:
    """MCB's z needs no training: its signs and hashes are random."""
    return McbFusion(q_dim, v_dim, out_dim=1)


def _round_values(values: Tensor) -> list[Any]:
    return values.cpu().double().round(decimals=4).tolist()
