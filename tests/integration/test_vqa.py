import copy
import dataclasses
import itertools
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import mutan
from mutan.cli import main
from tests.support.composites import compose_cat_and_coffee
from tests.support.paths import CAT, COFFEE, PHOTOS, ROOT

QUESTION = "What animal is this?"


@pytest.mark.parametrize(
    ("photo", "question", "expected"),
    [
        ("cat", "What animal is this?", "cat"),
        ("cat", "Is it a dog or a cat?", "cat"),
        ("cat", "Is there a giraffe?", "no"),
        ("cat", "Is there a cat?", "yes"),
        ("coffee", "What is in the cup?", "coffee"),
        ("coffee", "How many cups are there?", "1"),
        ("astronaut", "How many people are there?", "1"),
        ("astronaut", "Is she smiling?", "yes"),
        ("photographer", "Is this indoors or outdoors?", "outdoors"),
        ("rocket", "What color is the sky?", "blue"),
    ],
)
def test_shipped_weights_answer_basic_questions(vqa, photo, question, expected):
    assert vqa.ask(PHOTOS / f"{photo}.jpg", question).text == expected


def test_terms_sum_to_the_score_and_are_centered(vqa, cat):
    answer = vqa.ask(cat, QUESTION)
    assert len(answer.ranks) == vqa.rank >= 8
    assert sum(answer.ranks) + answer.bias == pytest.approx(answer.score, abs=1e-4)
    explanations = [answer.explain(text) for text in vqa.answers]
    assert np.abs(np.mean([[*e.ranks, e.bias, e.score] for e in explanations], 0)).max() < 1e-4
    total = sum(math.exp(e.score) for e in explanations)
    assert [p for _, p in answer.top] == pytest.approx(
        [math.exp(answer.explain(t).score) / total for t, _ in answer.top], rel=1e-3
    )
    (first, p), (second, q), *_ = answer.top
    contrast = answer.explain(first, versus=second)
    assert sum(contrast.ranks) + contrast.bias == pytest.approx(math.log(p / q), abs=1e-3)


def test_inactive_ranks_are_zero_and_other_terms_are_unchanged(vqa, cat):
    unmasked = vqa.ask(cat, QUESTION).explain("cat")
    masked = vqa.ask(cat, QUESTION, ranks=[0, 3]).explain("cat")
    assert masked.ranks == pytest.approx([term * (r in (0, 3)) for r, term in enumerate(unmasked.ranks)], abs=1e-5)
    bias_only = vqa.ask(cat, QUESTION, ranks=[])
    assert bias_only.score == bias_only.bias and bias_only.top == vqa.ask(COFFEE, "Is it hot?", ranks=[]).top


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [
        ([-1], "the item -1"),
        ([0, 99], "the item 99"),
        ([1.5], "the item 1.5"),
        ([True], "the item True"),
        ([None], "the item None"),
        ([10**100], "the item 1000"),
        (["x" * 10**6], "the item 'xxx"),
        ("01", "'01'"),
        (b"\x01", "b'"),
        (3, "3"),
        (np.array(3), "array"),
        (range(10**18), "the item"),
        (itertools.repeat(0), "more than 10,000 items"),
    ],
)
def test_invalid_ranks_are_rejected_with_the_value(vqa, cat, ranks, expected):
    with pytest.raises(mutan.InputError, match=f"ranks must be .* from 0 to {vqa.rank - 1}, got {expected}") as error:
        vqa.ask(cat, QUESTION, ranks=ranks)
    assert len(str(error.value)) < 200


@pytest.mark.parametrize("ranks", [(3, 0), {0, 3}, np.array([0, 3]), iter([0, 3]), [0, 3] * 50])
def test_ranks_may_be_any_iterable_of_integers(vqa, cat, ranks):
    assert vqa.ask(cat, QUESTION, ranks=ranks) == vqa.ask(cat, QUESTION, ranks=[0, 3])


def test_static_shapes_of_the_cuda_path_give_the_unpadded_answers(vqa, cat, monkeypatch):
    shapes = []

    def score_questions(word_ids, *inputs):
        shapes.append(word_ids.shape)
        return vqa.engine._score_word_ids(word_ids, *inputs)

    monkeypatch.setattr(vqa.engine, "question_graph", score_questions)
    questions = ["Color?", QUESTION, "Is there a cat on the left of the photo?"]
    answers = vqa.ask(cat, questions, ranks=[1, 2, 9])
    monkeypatch.undo()
    assert shapes == [(4, 16)]
    for question, answer in zip(questions, answers, strict=True):
        expected = vqa.ask(cat, question, ranks=[1, 2, 9])
        assert answer.ranks == pytest.approx(expected.ranks, abs=1e-4)
        assert answer.attention == pytest.approx(expected.attention, abs=1e-5)


def test_cuda_graphs_are_rejected_on_the_cpu(vqa):
    with pytest.raises(mutan.InputError, match="got device=cpu"):
        vqa.enable_cuda_graphs()


def test_photo_of_another_model_is_rejected(vqa, cat):
    with pytest.raises(mutan.InputError, match="another model"):
        vqa.ask(dataclasses.replace(cat, owner=copy.copy(vqa.engine)), QUESTION)


def test_dominant_rank_depends_on_the_question_type(vqa, cat):
    answers = vqa.ask(cat, ["Is it asleep?", "How many cats are there?", "What color is the cat?"])
    assert len({int(np.argmax(np.abs(answer.ranks))) for answer in answers}) > 1


def test_batched_questions_match_individual_questions(vqa, cat):
    questions = [QUESTION, "Is the cat looking at the camera right now?"] * 40
    for question, answer in list(zip(questions, vqa.ask(cat, questions), strict=True))[::13]:
        assert answer.ranks == pytest.approx(vqa.ask(cat, question).ranks, abs=1e-3)
    assert vqa.ask(cat, []) == []


def test_all_source_types_give_the_same_answer(vqa, cat):
    with CAT.open("rb") as file:
        for source in (str(CAT), CAT.read_bytes(), file, Image.open(CAT), mutan.open_photo(CAT)):
            assert vqa.ask(source, QUESTION) == vqa.ask(cat, QUESTION)


KNOWN_ERROR = pytest.mark.xfail(reason="the shipped weights answer this incorrectly")


@pytest.mark.parametrize(
    ("cat_on_left", "question", "expected"),
    [
        (True, "Which side is the cat on?", "left"),
        (False, "Which side is the cat on?", "right"),
        (True, "Where is the cat, left or right?", "left"),
        (False, "Where is the cat, left or right?", "right"),
        (True, "What is on the left?", "cat"),
        (False, "What is on the right?", "cat"),
        (True, "Is there a cat on the right?", "no"),
        (False, "Is there a cat on the left?", "no"),
        (True, "Is the cup on the left or the right?", "right"),
        (False, "Is the cup on the left or the right?", "left"),
        (True, "What is on the right?", "coffee"),
        (False, "What is on the left?", "coffee"),
    ],
)
def test_answers_depend_on_the_side_that_is_asked_about(vqa, cat_on_left, question, expected):
    assert vqa.ask(compose_cat_and_coffee(cat_on_left), question).text == expected


@pytest.mark.parametrize(
    ("name", "question", "expected"),
    [
        ("astronaut.jpg", "What color is her suit?", "orange"),
        pytest.param("coffee.jpg", "Is there a spoon?", "yes", marks=KNOWN_ERROR),
    ],
)
def test_details_of_the_example_photos(vqa, name, question, expected):
    assert vqa.ask(CAT.with_name(name), question).text == expected


@pytest.mark.parametrize("cat_on_left", [True, False])
def test_attention_follows_the_queried_object(vqa, cat_on_left):
    composite = compose_cat_and_coffee(cat_on_left)
    cat_answer, cup_answer = vqa.ask(composite, ["What color is the cat?", "What color is the cup?"])
    assert (cat_answer.attention[:, :4].sum() > cup_answer.attention[:, :4].sum()) == cat_on_left
    for maps in (cat_answer.attention[None], cat_answer.attention_by_glimpse, cat_answer.attention_by_rank):
        assert maps.sum((1, 2)) == pytest.approx(1, abs=1e-4)


def test_word_effect_equals_the_probability_decrease_without_the_word(vqa, cat):
    effects, answer = dict(vqa.word_effects(cat, "What color is it?")), vqa.ask(cat, "What color is it?")
    ablated = vqa.ask(cat, "What is it?")
    probability = ablated.top[0][1] * math.exp(ablated.explain(answer.text, versus=ablated.text).score)
    assert effects["color"] == pytest.approx(answer.top[0][1] - probability, abs=1e-4)
    assert vqa.word_effects(cat, "Animal?")[0][0] == "animal"


def test_blank_photo_gives_the_language_prior(vqa, cat):
    assert vqa.ask(vqa.blank, "What color are the bananas?").text in ("yellow", "green")
    assert vqa.ask(vqa.blank, QUESTION).top[0][1] < vqa.ask(cat, QUESTION).top[0][1]


def test_explain_rejects_an_unknown_answer(vqa, cat):
    with pytest.raises(mutan.InputError, match="zzz"):
        vqa.ask(cat, QUESTION).explain("cat", versus="zzz")


def test_cli_prints_one_json_object_per_question(vqa, cat):
    command = [sys.executable, "-m", "mutan", "ask", CAT, QUESTION, "Is it a dog?", "--json", "--device", "cpu"]
    first, second = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    assert list(first) == ["answer", "confidence", "top", "ranks", "bias", "score"]
    assert first["ranks"] == pytest.approx(vqa.ask(cat, QUESTION).ranks, abs=1e-3)
    assert second["answer"] == vqa.ask(cat, "Is it a dog?").text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.jpg", "What?"], "nowhere.jpg"),
        ([CAT, " "], "Type a question"),
        ([CAT, "What?", "--device", "tpu"], "device=tpu"),
    ],
)
def test_cli_reports_invalid_arguments(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["ask", *map(str, arguments)])


def test_inference_imports_neither_training_nor_gradio():
    code = "import sys, mutan; mutan.load(); assert not {'mutan.training', 'gradio', 'demo'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
