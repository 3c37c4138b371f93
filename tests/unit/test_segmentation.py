import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutan import InputError
from mutan.text.segmentation import check_single_question, rewrite_choices, split_question


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Is it a pizza? What is on it?", ["Is it a pizza?", "What is on it?"]),
        ("is it a pizza?what's on it", ["is it a pizza?", "what's on it"]),
        ("Is it a pizza. What is on it.", ["Is it a pizza.", "What is on it."]),
        ("Is it a dog. What breed is it", ["Is it a dog.", "What breed is it"]),
        ("is it a pizza what is on it", ["is it a pizza?", "what is on it"]),
        ("Is it a pizza？What is on it？", ["Is it a pizza?", "What is on it?"]),
        ("Is it a pizza? If so, what is on it?", ["Is it a pizza?", "If so, what is on it?"]),
        ("What animal is this and what color is it?", ["What animal is this?", "what color is it?"]),
        ("what is this, where is it, and is it wet", ["what is this?", "where is it?", "is it wet"]),
        ("Is it day\nIs it raining", ["Is it day", "Is it raining"]),
        ("1. Is it day? 2. Is it raining?", ["Is it day?", "Is it raining?"]),
        ("color? size?", ["color?", "size?"]),
        ("Is it a cat? Or a dog? Is it asleep?", ["Is it a cat? Or a dog?", "Is it asleep?"]),
        ("This is my cat. Is it asleep? Is it wet?", ["This is my cat. Is it asleep?", "Is it wet?"]),
        ("Is it wet? What is it? (A) dog (B) cat", ["Is it wet?", "What is it, dog or cat?"]),
    ],
)
def test_several_questions_are_split_or_rejected(text, expected):
    assert split_question(text) == expected
    with pytest.raises(InputError, match=f"{len(expected)} questions. Send them separately"):
        check_single_question(text)


@pytest.mark.parametrize(
    "text",
    [
        "Is it a cat? Or a dog?",
        "Is it a cat? Or is it a dog?",
        "Is it a cat, or is it a dog?",
        "Which arm is raised? Left or right?",
        "What is that? A cat?",
        "This is my cat. What color is it?",
        "What a nice photo! Is it raining?",
        "Can you help me? What is this?",
        "What color is it? Thanks!",
        "Is it a cat???",
        "Is it 6 a.m. or 6 p.m.?",
        "Is this St. Louis?",
        "If it rains, will he get wet?",
        "When the light turns green, what will the cars do?",
        "What, other than wood, is the fence made of?",
        "Is the man, who is wearing red, tall?",
        "Which fruit is yellow and is used in bread?",
        "Can you tell me what is on the plate?",
        "Is the dog wondering what is in the box?",
        "Are the cat and the dog asleep?",
        "What color(s) is the plan B sign?",
    ],
)
def test_one_question_is_unchanged(text):
    assert split_question(text) == [text]
    check_single_question(text)
    assert rewrite_choices(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(A) dog (B) cat", "dog or cat?"),
        ("(a)dog(b)cat", "dog or cat?"),
        ("1) dog 2) cat 3) teddy bear", "dog or cat or teddy bear?"),
        ("Is it a) red, or b) blue?", "Is it red or blue?"),
        ("What is it? Options: [A] dog; [B] cat", "What is it, dog or cat?"),
        ("What is it?\r\nA. dog\r\nB. cat\r\nAnswer with a letter.", "What is it, dog or cat?"),
        ("A: dog B: cat. Which is it?", "Which is it, dog or cat?"),
        ("How many dogs? (A) 1 (B) 2 (C) 3.", "How many dogs, 1 or 2 or 3?"),
    ],
)
def test_labelled_choices_become_alternatives(text, expected):
    check_single_question(text)
    assert rewrite_choices(text) == expected


@given(st.lists(st.sampled_from(["is it wet", "what", "?", ". ", ", ", " and ", "(A)", "(B)", "or", "\n", " ", "é"])))
def test_any_text_has_at_least_one_part(fragments):
    text = "".join(fragments)
    parts = split_question(text)
    assert parts == [text] or (len(parts) > 1 and all(part.strip() for part in parts))
