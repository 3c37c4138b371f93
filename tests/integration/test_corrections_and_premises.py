import numpy as np
import pytest
from PIL import Image

import mutan
from mutan.checkpoint import Checkpoint
from mutan.cli import main
from tests.support.paths import CAT

ABSENT_QUESTION = "What color is the bus?"


def test_misspelt_question_gets_the_answer_of_the_correct_one(vqa, cat):
    answer = vqa.ask(cat, "is their a toliet")
    assert answer == vqa.ask(cat, "is there a toilet")
    assert (answer.question, answer.corrections) == ("is there a toilet", {"their": "there", "toliet": "toilet"})
    assert answer.to_dict()["corrections"] == answer.corrections
    assert [word for word, _ in vqa.word_effects(cat, "is their a toliet")] == answer.question.split()


def test_word_outside_the_checkpoint_has_a_meaningful_vector(vqa, cat):
    assert {"goldendoodle", "pangolin"}.isdisjoint(vqa.checkpoint.vocabulary.words)
    answer = vqa.ask(cat, "Is this a goldendoodle or a pangolin?")
    assert (answer.notices, answer.corrections) == ([], {})
    words, vectors = vqa.checkpoint.vocabulary.words, vqa.engine.word_table.vectors
    similarities = vectors[: len(words)] @ vectors[vqa.engine.word_table.find_row("goldendoodle")]
    assert "poodle" in [words[index] for index in similarities.topk(3).indices]


def test_saved_checkpoint_has_only_its_own_word_vectors(vqa, tmp_path):
    vqa.save(tmp_path)
    assert len(Checkpoint.load(tmp_path).model.question_encoder.word_vectors) == len(vqa.checkpoint.vocabulary.words)


@pytest.mark.parametrize("ranks", [None, [], [0, 3]])
def test_absent_object_is_reported_with_any_ranks(vqa, cat, ranks):
    absent, present = vqa.ask(cat, [ABSENT_QUESTION, "What color is the cat?"], ranks)
    assert (absent.missing_objects, absent.unsure, present.missing_objects) == (["bus"], True, [])


def test_premise_check_leaves_the_answer_unchanged(vqa, cat):
    unchecked = vqa.ask(mutan.Photo(cat.encoding, cat.owner, has_image=False), ABSENT_QUESTION)
    answer = vqa.ask(cat, ABSENT_QUESTION)
    assert answer.text == unchecked.text and answer.ranks == pytest.approx(unchecked.ranks, abs=1e-4)


def test_language_prior_is_not_checked(vqa):
    answer = vqa.ask(vqa.blank, ABSENT_QUESTION)
    assert answer.missing_objects == answer.notices == []


def test_single_color_image_is_flagged_on_both_encoding_paths(vqa):
    image = Image.fromarray(np.random.default_rng(0).normal((200, 30, 30), 4, (480, 640, 3)).astype(np.uint8))
    for photo in (vqa.see(image), vqa.create_photo(vqa.backbone.encode_images(image), image)):
        answer = vqa.ask(photo, "What is the dog doing?")
        assert answer.unsure and "single color" in answer.notices[0] and answer.missing_objects == ["dog"]


def test_small_object_on_a_plain_background_is_not_blank(vqa):
    image = Image.new("RGB", (640, 480), "skyblue")
    image.paste("black", (300, 200, 310, 210))
    assert vqa.ask(image, "What is this?").notices == []


def test_command_line_reports_corrections_missing_objects_and_advice(vqa, monkeypatch, capsys):
    monkeypatch.setattr("mutan.vqa.load", lambda *_: vqa)
    main(["ask", str(CAT), "What colr is the bus?", "Is this mushroom safe to eat?"])
    output, errors = capsys.readouterr()
    assert "unsure" in output.splitlines()[0] and "%" not in output.splitlines()[1]
    assert f"Answered: {ABSENT_QUESTION}" in errors and "sees no bus" in errors
