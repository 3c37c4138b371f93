import numpy as np
import pytest

from tests.support.composites import compose_cat_and_coffee

SIDE_QUESTION = "Which side is the cat on?"


@pytest.fixture(scope="module")
def composites(vqa):
    return {
        (is_vertical, is_cat_first): vqa.see(compose_cat_and_coffee(is_cat_first, is_vertical))
        for is_vertical in (False, True)
        for is_cat_first in (False, True)
    }


@pytest.mark.parametrize(
    ("is_vertical", "question", "expected"),
    [
        (False, "Is the cat to the left of the cup?", ["yes", "no"]),
        (False, "Is the cup left of the cat?", ["no", "yes"]),
        (False, "Is the cup to the left or right of the cat?", ["right", "left"]),
        (False, "Which is on the left, the cat or the cup?", ["cat", "cup"]),
        (False, "Is there a giraffe on the left?", ["no", "no"]),
        (True, "Is the cat above the cup?", ["yes", "no"]),
        (True, "Is the cup above or below the cat?", ["below", "above"]),
        (True, "Is the cat at the top or the bottom?", ["top", "bottom"]),
    ],
)
def test_the_answer_follows_the_arrangement(vqa, composites, is_vertical, question, expected):
    assert [vqa.ask(composites[is_vertical, is_cat_first], question).text for is_cat_first in (True, False)] == expected


@pytest.mark.parametrize("question", ["What animal is this?", "Is the cat on the left asleep?"])
def test_the_bar_is_zero_for_another_question_in_the_same_batch(vqa, composites, question):
    located, other = vqa.ask(composites[False, True], [SIDE_QUESTION, question])
    assert vqa.rank_captions[-1].text == "location"
    assert located.ranks[-1] > 1 and other.ranks[-1] == 0


def test_a_batch_of_photos_gives_the_bars_of_single_questions(vqa, composites):
    photos, questions = list(composites.values()), [SIDE_QUESTION, "Color?", "Is the red cup above the cat?", "Who?"]
    for photo, question, answer in zip(photos, questions, vqa.ask_batch(photos, questions), strict=True):
        assert answer.ranks == pytest.approx(vqa.ask(photo, question).ranks, abs=1e-3)


@pytest.mark.parametrize("is_cat_first", [True, False])
def test_the_evidence_of_the_bar_lies_on_the_object(vqa, composites, is_cat_first):
    photo, sides = composites[False, is_cat_first], ("left", "right") if is_cat_first else ("right", "left")
    result = vqa.attribute(photo, SIDE_QUESTION, *sides)
    assert np.add(result.prior, result.evidence) == pytest.approx(vqa.ask(photo, SIDE_QUESTION).explain(*sides).ranks)
    assert result.prior == pytest.approx(vqa.ask(vqa.blank, SIDE_QUESTION).explain(*sides).ranks, abs=1e-3)
    evidence = result.compute_map(vqa.rank - 1)
    assert (evidence[:, :4].max() > evidence[:, -4:].max()) == is_cat_first
