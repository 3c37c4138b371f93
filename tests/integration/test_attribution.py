import gc
import math
import weakref

import numpy as np
import pytest
import torch
from PIL import Image

import mutan
from tests.support.paths import CAT, ROOT

QUESTION = "What animal is this?"


@pytest.mark.parametrize("ranks", [None, [0, 4, 8], []])
@pytest.mark.parametrize("pair", [{}, {"answer": "cat", "versus": "dog"}])
def test_prior_and_maps_sum_to_the_bars(vqa, cat, ranks, pair):
    with torch.inference_mode():  # as a caller's own code may set it
        result, answer = vqa.attribute(cat, QUESTION, ranks=ranks, **pair), vqa.ask(cat, QUESTION, ranks)
        maps = result.evidence_maps
    texts = pair or {"answer": answer.text}
    assert result.prior == pytest.approx(vqa.ask(vqa.blank, QUESTION, ranks).explain(**texts).ranks, abs=1e-3)
    assert np.add(result.prior, result.evidence) == pytest.approx(answer.explain(**texts).ranks, abs=1e-4)
    assert maps.shape == (vqa.rank, *answer.attention.shape)
    assert maps.sum((1, 2)) == pytest.approx(result.evidence, abs=1e-4)
    assert result.compute_map(4) == pytest.approx(maps[4], abs=1e-4)
    assert result.compute_map() == pytest.approx(maps.sum(0), abs=1e-4)
    assert not maps[[rank for rank in range(vqa.rank) if rank not in answer.enabled_ranks]].any()


@pytest.mark.parametrize("cat_side", [0, 1])
def test_evidence_lies_on_the_side_of_the_object(vqa, cat_side):
    composite = Image.new("RGB", (600, 300))
    for side, path in ((cat_side, CAT), (1 - cat_side, CAT.with_name("rocket.jpg"))):
        composite.paste(Image.open(path).resize((300, 300)), (300 * side, 0))
    evidence = vqa.attribute(composite, QUESTION, "cat", "elephant").compute_map()
    sums = evidence[:, :4].sum(), evidence[:, -4:].sum()
    assert sums[cat_side] > max(0, sums[1 - cat_side])


def test_invalid_arguments_are_named(vqa, cat):
    with pytest.raises(mutan.InputError, match="“qwzx” is not one of"):
        vqa.attribute(cat, QUESTION, versus="qwzx")
    with pytest.raises(mutan.InputError, match="rank must be an integer from 0"):
        vqa.attribute(cat, QUESTION).compute_map(vqa.rank)


def test_chart_total_is_the_log_odds_with_and_without_the_photo(vqa, cat):
    answer, blank = (vqa.ask(photo, "Is it asleep?") for photo in (cat, vqa.blank))
    chart = mutan.build_chart(answer, "yes", "no")
    for value, result in ((chart.total.difference, answer), (chart.total.prior, blank)):
        assert value == pytest.approx(math.log(dict(result.top)["yes"] / dict(result.top)["no"]), abs=1e-3)
    assert sum(row.evidence for row in chart.rows) == pytest.approx(chart.total.evidence, abs=1e-4)


def test_model_loaded_in_inference_mode_attributes_and_its_answer_outlives_it(vqa, cat):
    with torch.inference_mode():
        other = mutan.load(ROOT / "weights", device="cpu")
    expected_map = vqa.attribute(cat, QUESTION).compute_map()
    assert other.attribute(CAT, QUESTION).compute_map() == pytest.approx(expected_map, abs=1e-3)
    answer, reference = other.ask(CAT, QUESTION), weakref.ref(other.backbone)
    del other
    gc.collect()
    assert reference() is None
    assert answer.explain_prior("cat").ranks == pytest.approx(vqa.attribute(cat, QUESTION, "cat").prior, abs=1e-3)


def test_trace_reproduces_the_bars_and_the_core(vqa, cat):
    trace, fusion = vqa.trace(cat, QUESTION), vqa.model.fusion
    Wo = vqa.model.compute_readout()[0][: trace.q_side.shape[1], vqa.answers.index("cat")]
    expected = vqa.ask(cat, QUESTION).explain("cat").ranks[: fusion.rank]
    assert ((trace.q_side * trace.v_side) @ Wo).tolist() == pytest.approx(expected, abs=1e-3)
    q_side = trace.m @ trace.q_tilde + fusion.M.bias.view(fusion.rank, -1)
    assert q_side.numpy() == pytest.approx(trace.q_side.numpy(), abs=1e-3)
