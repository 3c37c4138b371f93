import numpy as np
import pytest
from PIL import Image, ImageColor

import mutan
from mutan.captions import describe_attention_ranks, describe_ranks
from tests.support.answers import create_answer
from tests.support.models import WORD_IDS, create_random_features, create_small_model


def build_pair_chart(prior, evidence, **options):
    terms = {"cat": [prior + evidence, 0], "dog": [0, 0]}
    return mutan.build_chart(create_answer(terms, {"cat": [prior, 0], "dog": [0, 0]}, **options), "cat", "dog")


@pytest.mark.parametrize(
    ("prior", "evidence", "expected"),
    [
        (-1, 3, "The photo decided: the question alone favoured “dog”, and the photo turned it to “cat”."),
        (1, -3, "The photo decided: the question alone favoured “cat”, and the photo turned it to “dog”."),
        (-0.01, 2, "The photo decided: the question alone was a tie"),
        (1, 2, "The photo counted most"),
        (2, 1, "The question counted most"),
        (2, -1, "The question decided: it favoured “cat”, although the photo pointed to “dog”."),
        (-2, 0, "The question decided: it favoured “dog”, and the photo made almost no difference."),
        (-2, 2.01, "It is a tie"),
    ],
)
def test_summary_says_which_input_decided(prior, evidence, expected):
    assert build_pair_chart(prior, evidence).summary.startswith(expected)


def test_ranks_that_are_off_have_no_bar_and_are_mentioned():
    chart = build_pair_chart(-1, 3, enabled_ranks=[1], bias=[0, 1])
    assert (chart.rows[0].prior, chart.rows[0].evidence, chart.rows[0].is_enabled) == (0, 0, False)
    assert chart.summary.startswith("With 1 rank off, the question decided: it favoured “dog”")
    assert chart.odds_sentence == "“dog” is 2.7 times as likely as “cat”."
    summary = build_pair_chart(-1, 3, enabled_ranks=[], bias=[0, 1]).summary
    assert summary == "With every rank off, only the bias is left, and it prefers “dog” to “cat”."


def test_confidence_with_ranks_off_is_the_top_probability():
    answer = create_answer({"cat": [np.log(3), 1], "dog": [0, 0]}, enabled_ranks=[0])
    assert mutan.format_confidence(answer) == "75%, with ranks off"


@pytest.mark.parametrize("texts", [("cat", "cats"), ("cats", "cat"), ("knife", "knives"), ("person", "people")])
def test_runner_up_skips_a_plural(texts):
    answer = create_answer({texts[0]: [3], texts[1]: [2], "dog": [1]})
    assert mutan.build_chart(answer).versus == "dog"
    assert mutan.build_chart(answer, versus=texts[1]).versus == texts[1]
    assert mutan.build_chart(answer, "dog").versus == texts[0]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("two", "2"), (" A Dog.", "dog"), ("don’t know", "don't know"), ("maine coon", "Maine Coon"), ("None", "none")],
)
def test_typed_answers_are_found(typed, expected):
    answer = create_answer({text: [0] for text in ("0", "2", "dog", "don't know", "Maine Coon", "none")})
    assert answer.find_answer(typed) == expected


def test_an_answer_is_not_compared_with_itself():
    with pytest.raises(mutan.InputError, match="Both answers are “2”"):
        mutan.build_chart(create_answer({"2": [1], "3": [0]}), "two", "2")


def test_segments_stack_only_when_their_signs_agree():
    for evidence, expected in ((3, (25, 75)), (-3, (0, 75))):
        chart = build_pair_chart(1, evidence)
        assert chart.difference_axis.get_extent(evidence, chart.rows[0].evidence_start) == pytest.approx(expected)


def test_attended_region_is_brightest_on_a_dark_object():
    attention, photo = np.full((3, 3), 0.1, np.float32), Image.new("RGB", (90, 90), "white")
    attention[1, 1] = 0.2
    photo.paste("black", (30, 30, 60, 60))
    image = mutan.Heatmap.from_attention(attention).render_on(photo).convert("L")
    assert image.getpixel((45, 45)) > image.getpixel((5, 5))


@pytest.mark.parametrize(
    ("index", "expected"),
    [(np.s_[0, 8], "narrow, top right"), (np.s_[2:7, 2:7], "wide, centre"), (np.s_[:], "spread evenly")],
)
def test_a_map_is_described_in_words(index, expected):
    attention = np.full((9, 9), 0.001, np.float32)
    attention[index] = 0.1
    assert mutan.Heatmap.from_attention(attention).description == expected


def test_evidence_has_the_colours_of_the_two_answers():
    overlay = mutan.Heatmap.from_evidence(np.float32([[0.2, 0, -0.2]])).render_overlay()
    assert overlay.getpixel((0, 0))[:3] == ImageColor.getrgb(mutan.ANSWER_COLOR)
    assert overlay.getpixel((overlay.width - 1, 0))[:3] == ImageColor.getrgb(mutan.VERSUS_COLOR)


@pytest.mark.parametrize("options", [{}, {"position": False, "match_ranks": False}, {"fusion": "mlb", "glimpses": 1}])
def test_every_rank_has_a_caption(options):
    model = create_small_model(**options)
    output = model(model.encode_image(create_random_features()), WORD_IDS)
    additions = [caption.is_addition for caption in describe_ranks(model, [])]
    assert additions == [False] * output.learned_z.shape[2] + [True] * output.match_z.shape[2]
    assert len(describe_attention_ranks(model.config)) == output.attention_logits.shape[3]
