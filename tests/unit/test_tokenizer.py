import pytest

from mutan import InputError
from mutan.text.tokenizer import tokenize_question


@pytest.mark.parametrize(
    "question",
    [
        "WHAT'S THE CAT'S COLOR",
        "  what’s\tthe\u00a0cat‘s\u3000color？\n",
        "\ufeffWhat's the ca\u200bt's co\u00adlor??",
        "Ｗｈａｔ＇ｓ the cat´s color ?",
        "whats the cat's color",
    ],
)
def test_case_spacing_and_unicode_variants_give_the_same_tokens(question):
    assert tokenize_question(question) == ["what", "is", "the", "cat", "'s", "color"]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        *((blank, "Type a question .* 40 words") for blank in ("", " \u200b", "???")),
        ("why " * 41, "has 41 words. The limit is 40"),
        pytest.param("x" * 10**6, "has 1,000,000 characters. The limit is 40 words and 1,000", id="too long"),
        (None, "question must be text .* got NoneType"),
    ],
)
def test_an_invalid_question_is_rejected_with_the_value_and_the_limit(question, message):
    with pytest.raises(InputError, match=message):
        tokenize_question(question)
