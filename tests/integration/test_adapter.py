"""The adapter rank on small models and synthetic features."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from mutan import InputError
from mutan.checkpoint import Checkpoint
from mutan.features import EMBEDDING_DIM, REGION_DIM, Features
from mutan.model.config import FUSION_NAMES
from mutan.text.tokenizer import Vocabulary, tokenize
from mutan.training.adaptation import views
from mutan.training.adaptation.examples import create_examples, list_names
from mutan.training.adaptation.pipeline import adapt_checkpoint
from mutan.training.data.records import Row
from tests.support.models import compute_scores, create_small_model
from tests.support.paths import ROOT

QUESTION, WORD_IDS = "What is this?", torch.tensor([[[2, 3, 4]]])


def create_typed_row(image, answer, question=QUESTION):
    return Row(image, question, tokenize(question), {answer.lower(): 1.0}, [answer])


def create_features(name):
    """Images whose names have the same first letter look alike. Each has its own arrangement of regions."""
    kind, image = (torch.Generator().manual_seed(int(text, 36)) for text in (name[0], name))
    noise = torch.randn(1, 9, REGION_DIM, generator=image)
    regions = torch.randn(REGION_DIM, generator=kind) + 2 * noise
    embedding = torch.randn(1, EMBEDDING_DIM, generator=kind) + 0.5 * torch.randn(1, EMBEDDING_DIM, generator=image)
    return Features(regions, embedding)


def load_start(name):
    checkpoint = Checkpoint.load(ROOT / "tests/support/checkpoints" / (name if "format" in name else "format2"))
    if name in FUSION_NAMES:
        checkpoint.model = create_small_model(fusion=name, match_ranks=False).half().float()
    checkpoint.model.image_encoder.region_mean.zero_()
    checkpoint.model.image_encoder.region_std.fill_(1)
    checkpoint.model.image_encoder.global_mean.zero_()
    return checkpoint


@pytest.fixture
def adapt(tmp_path, monkeypatch):
    def run(start, rows):
        cache = SimpleNamespace(device=torch.device("cpu"), files={row.image: row.image for row in rows})
        cache.add_images, cache.read_features = list, lambda names: create_features(*names)
        return adapt_checkpoint(start, rows, cache, tmp_path), Checkpoint.load(tmp_path)

    monkeypatch.setattr(views, "MAX_CROP_COUNT", 0)
    return run


def predict_answer(checkpoint, image):
    return checkpoint.vocabulary.answers[compute_scores(checkpoint.model, create_features(image), WORD_IDS).argmax()]


@pytest.mark.parametrize("name", ["format1", "format2", *FUSION_NAMES[:-1]])
def test_any_start_gets_one_exact_bar_that_is_zero_for_a_look_alike(adapt, name):
    start = load_start(name)
    _, adapted = adapt(start, [create_typed_row("a1", "Biscuit"), create_typed_row("a2", "red")])
    assert [predict_answer(adapted, image) for image in ("a1", "a2")] == ["Biscuit", "red"]
    assert (adapted.calibration, adapted.ranks) == (start.calibration, start.ranks)

    model, (weights, bias) = adapted.model, adapted.model.compute_readout()
    output = model(model.encode_image(create_features("a1")), WORD_IDS)
    terms, scores = output.stack_ranks() @ weights, model.compute_scores(output)
    assert terms.shape[2] == model.rank == start.model.rank + 1
    assert_close(terms.sum(2) + bias, scores - scores.mean(), rtol=0, atol=1e-4)
    actual, expected = (compute_scores(c.model, create_features("a3"), WORD_IDS) for c in (adapted, start))
    assert_close(actual[..., :-1], expected, rtol=0, atol=1e-5)


def test_an_answer_on_several_photos_extends_to_similar_photos_only(adapt):
    start = load_start("format2")
    rows = [
        create_typed_row(f"{kind}{i}", answer) for kind, answer in [("a", "Tabby"), ("b", "Manx")] for i in range(5)
    ]
    report, adapted = adapt(start, rows)
    assert [predict_answer(adapted, image) for image in ("a9", "b9", "c9")] == [
        "Tabby",
        "Manx",
        predict_answer(start, "c9"),
    ]
    typed, held_out = report.comparisons
    assert (typed.row_count, typed.before, typed.after, held_out.before) == (10, 0, 1, 0) and held_out.after >= 0.8


def test_rows_that_teach_nothing_are_refused(adapt):
    row = create_typed_row("a1", "x")
    with pytest.raises(InputError, match="No row has"):
        adapt(load_start("format2"), [replace(row, answers=(), target={})])
    with pytest.raises(InputError, match="No row has a question that can be asked"):
        adapt(load_start("format2"), [replace(row, question="Is it red? Is it big?")])


def test_names_are_kept_and_typos_are_corrected():
    rows = [create_typed_row("a", "Zorblax", text) for text in ("waht is Doog eating?", "is pumpkyn asleep", "colr?")]
    assert list_names(rows, Vocabulary([], [])) == {"zorblax", "doog", "pumpkyn"}


def test_the_last_typed_row_wins_in_its_most_frequent_spelling():
    rows = [
        create_typed_row(*pair)
        for pair in [("a", "Manx"), ("a", "maine  coon"), ("b", "Maine Coon"), ("c", "Maine Coon"), ("d", "YES")]
    ]
    rows.append(replace(create_typed_row("a", "siamese"), answers=()))
    examples, skipped = create_examples(rows, Vocabulary([], []), set(), {name: name for name in "abcd"})
    assert [example.answer for example in examples] == ["Maine Coon"] * 3 + ["yes"]
    assert skipped == [(rows[0], "A later row answers “Maine Coon”.")]
