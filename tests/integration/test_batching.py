import io

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import mutan
from tests.support.paths import CAT, COFFEE

QUESTIONS = ["What animal is this?", "What color is the car?", "Is teh cup on the left of the plate?"]


@pytest.fixture(scope="module")
def coffee(vqa):
    return vqa.see(COFFEE)


def assert_same_answer(actual, expected):
    for name in ("text", "question", "unsure", "notices", "missing_objects", "corrections"):
        assert getattr(actual, name) == getattr(expected, name)
    assert actual.ranks == pytest.approx(expected.ranks, abs=1e-4)
    assert actual.attention == pytest.approx(expected.attention, abs=1e-5)


@pytest.mark.parametrize("ranks", [None, [0, 3]])
def test_batch_gives_the_answers_of_individual_calls(vqa, cat, coffee, ranks):
    sources, photos = [CAT, coffee, vqa.blank], [cat, coffee, vqa.blank]
    pairs = [(index, question) for question in QUESTIONS for index in range(3)]
    expected = [vqa.ask(photos[index], question, ranks) for index, question in pairs]
    answers = vqa.ask_batch([sources[index] for index, _ in pairs] * 9, [question for _, question in pairs] * 9, ranks)
    for actual, reference in zip(answers, expected * 9, strict=True):
        assert_same_answer(actual, reference)
    assert any(answer.missing_objects for answer in answers)


def test_failed_pair_gives_the_error_that_ask_raises(vqa, cat):
    pairs = [(b"text", "What?"), ("nowhere.jpg", "What?"), ("a\0.jpg", "What?"), (None, "What?"), (cat, ""), (cat, 3)]
    *errors, answer = vqa.ask_batch(*zip(*pairs, (cat, QUESTIONS[0]), strict=True))
    assert_same_answer(answer, vqa.ask(cat, QUESTIONS[0]))
    for pair, error in zip(pairs, errors, strict=True):
        with pytest.raises(mutan.InputError) as expected:
            vqa.ask(*pair)
        assert isinstance(error, mutan.InputError) and error.args == expected.value.args


def test_unhashable_question_gives_an_input_error(vqa, cat):
    assert isinstance(vqa.ask_batch([cat], [["What?"]])[0], mutan.InputError)


def test_answers_to_a_repeated_question_share_no_mutable_field(vqa, cat):
    first, second = vqa.ask_batch([cat, cat], QUESTIONS[2])
    first.corrections.clear()
    first.notices.append("edited")
    assert second.corrections == {"teh": "the"} and not second.notices


def test_padded_image_batch_encodes_each_photo_once(vqa, cat, coffee, monkeypatch):
    shapes = []

    def encode_pixels(pixels):
        shapes.append(len(pixels))
        return vqa.engine._encode_pixels(pixels)

    monkeypatch.setattr(vqa.engine, "image_graph", encode_pixels)
    monkeypatch.setattr(vqa.engine, "image_batch_size", 3)
    answers = vqa.ask_batch([io.BytesIO(CAT.read_bytes()), b"", str(COFFEE)] * 2, QUESTIONS[0])
    assert shapes == [3] and isinstance(answers[1], mutan.InputError)
    for actual, photo in zip((answers[3], answers[5]), (cat, coffee), strict=True):
        expected = vqa.ask(photo, QUESTIONS[0])
        assert actual.explain(expected.text).ranks == pytest.approx(expected.ranks, abs=0.1)


def test_padded_image_batch_is_split_by_input_shape(vqa, monkeypatch):
    shapes = []

    def encode_pixels(pixels):
        shapes.append(pixels.shape)
        return vqa.engine._encode_pixels(pixels)

    images = [Image.open(CAT).resize((600, 300)), Image.open(CAT), Image.open(COFFEE).resize((600, 300))]
    expected = [vqa.ask(image, QUESTIONS[0]) for image in images]
    monkeypatch.setattr(vqa.engine, "image_graph", encode_pixels)
    monkeypatch.setattr(vqa.engine, "image_batch_size", 3)
    for actual, reference in zip(vqa.ask_batch(images, QUESTIONS[0]), expected, strict=True):
        assert actual.explain(reference.text).ranks == pytest.approx(reference.ranks, abs=0.1)
    assert shapes == [(3, 3, 192, 416), (3, 3, 288, 288)]


def test_single_photo_is_broadcast_and_other_lengths_must_match(vqa, cat):
    assert vqa.ask_batch(cat, QUESTIONS) == vqa.ask(cat, QUESTIONS)
    assert vqa.ask_batch([], []) == []
    with pytest.raises(mutan.InputError, match="same length, got 1 and 3"):
        vqa.ask_batch([cat], QUESTIONS)


@pytest.mark.parametrize("convert", [np.array, iter, lambda items: pd.Series(items, index=[7, 8, 9])])
def test_questions_may_be_any_iterable_of_strings(vqa, cat, convert):
    assert vqa.ask(cat, convert(QUESTIONS)) == vqa.ask_batch([cat] * 3, convert(QUESTIONS)) == vqa.ask(cat, QUESTIONS)


def test_batch_tensor_is_a_sequence_of_photos(vqa):
    image = Image.open(CAT).resize((64, 48))
    [answer] = vqa.ask_batch(torch.tensor(np.array(image)).permute(2, 0, 1)[None], QUESTIONS[:1])
    assert_same_answer(answer, vqa.ask(image, QUESTIONS[0]))
