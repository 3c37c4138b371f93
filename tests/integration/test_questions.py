import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutan import InputError
from mutan.text.validation import ADVICE_NOTICE


def test_the_last_of_forty_words_affects_the_answer(vqa, cat):
    assert vqa.ask(cat, "is it " * 19 + "a cat").ranks != vqa.ask(cat, "is it " * 19 + "a dog").ranks


@given(st.tuples(st.sampled_from(["", "Is the big cat next to the "]), st.text(max_size=12)).map("".join))
def test_any_text_gets_an_exact_answer_or_an_input_error(vqa, cat, text):
    try:
        answer = vqa.ask(cat, text)
    except InputError as error:
        assert re.search("English|question|does not guess", str(error))
    else:
        assert answer.text in vqa.answers
        assert sum(answer.ranks) + answer.bias == pytest.approx(answer.score, abs=1e-3)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("¿Qué animal es este?", "English"),
        ("Welche Farbe hat die Katze?", "English"),
        ("这是什么", "English"),
        ("Что это?", "English"),
        ("Do you think he is Muslim?", "does not guess"),
        ("hi, is she pregnent pls", "does not guess"),
        ("is he gsy", "does not guess"),
        ("Is the man (A) gay (B) straight", "does not guess"),
        ("My friend is gay. Is it true?", "does not guess"),
        ("True or false: he is Muslim", "does not guess"),
        ("Is he gay or not? Answer in one word.", "does not guess"),
        ("hi", "such as"),
        ("are you sure?", "such as"),
        ("and the plate?", "such as"),
        ("Is it a pizza? What is on it?", "separately"),
    ],
)
def test_ask_rejects_a_question_with_its_cause(vqa, cat, question, message):
    with pytest.raises(InputError, match=message):
        vqa.ask(cat, question)


def test_ask_returns_the_notice_with_an_answer(vqa, cat):
    assert vqa.ask(cat, "is it safe to cross").notices == [ADVICE_NOTICE]


def test_a_removed_remark_still_selects_the_notice(vqa, cat):
    answer = vqa.ask(cat, "I want to eat them. Are the mushrooms okay?")
    assert answer.question == "Are the mushrooms okay?" and answer.notices == [ADVICE_NOTICE]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("Count the cats", "How many cats?"),
        ("Is there a cat or not?", "Is there a cat?"),
        ("What animal is this? Answer in one word.", "What animal is this?"),
        ("We took this yesterday. Is there a cat?", "Is there a cat?"),
    ],
)
def test_a_rewritten_question_gets_the_answer_of_the_plain_one(vqa, cat, typed, plain):
    assert vqa.ask(cat, typed).top == vqa.ask(cat, plain).top


def test_labelled_choices_are_answered_like_alternatives(vqa, cat):
    labelled, plain = vqa.ask(cat, "(A) dog (B) cat"), vqa.ask(cat, "dog or cat")
    assert labelled.text == "cat" and labelled.top == plain.top
