from types import SimpleNamespace

import pytest
import torch

from mutan.checkpoint import Calibration
from mutan.training import finalization
from mutan.training.data.records import Row
from mutan.training.evaluation.calibration import compute_calibration_error, fit_calibration
from mutan.training.evaluation.metrics import compute_accuracy, compute_vqa_score, normalize_answer
from mutan.training.evaluation.prediction import Predictions
from mutan.training.evaluation.question_kinds import classify_question
from mutan.training.evaluation.rank_profiles import compute_rank_profiles
from tests.support.models import create_small_model
from tests.support.rows import create_row


@pytest.mark.parametrize("match_count", range(11))
def test_the_score_is_the_official_leave_one_out_average(match_count):
    answers = ["cat"] * match_count + ["dog"] * (10 - match_count)
    expected = sum(min(1, (answers[:i] + answers[i + 1 :]).count("cat") / 3) for i in range(10)) / 10
    assert compute_vqa_score("cat", answers) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("The Dog.", "dog"), ("none", "0"), ("t-shirt", "t shirt"), ("1,000", "1000"), ("2.5", "2.5"), ("dont", "don't")],
)
def test_answers_are_normalized_as_in_the_official_script(answer, expected):
    assert normalize_answer(answer) == expected


def test_ten_identical_answers_are_not_normalized():
    assert compute_vqa_score("2", ["two"] * 10) == 0
    assert compute_vqa_score("two", ["two"] * 10) == compute_vqa_score("2", ["two"] * 9 + ["3"]) == 1
    assert compute_vqa_score("2", ["Two"]) == 1


def test_answer_types_are_weighted_as_in_vqa_v2():
    scores, types = [1, 1] + [0] * 50 + [0, 1] * 50, ["yes/no"] * 2 + ["number"] * 50 + ["other"] * 100
    assert compute_accuracy(scores, types)["overall"] == pytest.approx((37.6 + 49.3 / 2, 0.493 * 1.96 * 5, 152))


def test_calibration_recovers_a_known_distortion():
    torch.manual_seed(0)
    probabilities = torch.rand(20_000)
    answers, offsets = ["cat", "yes", "2", "no"] * 5000, torch.tensor([0.7, 1.1] * 10_000)
    scores = (0.5 * probabilities.logit() + offsets).sigmoid().bernoulli()
    fitted = fit_calibration(probabilities, answers, scores)
    confidences = fitted(probabilities, answers)
    assert (fitted.slope, fitted.offset, fitted.yes_no_offset) == pytest.approx((0.5, 0.7, 0.4), abs=0.05)
    assert scores[confidences >= fitted.unsure_below].mean() == pytest.approx(0.88, abs=0.01)
    assert compute_calibration_error(confidences, scores) < 0.02
    assert compute_calibration_error(probabilities, scores) > 0.02


@pytest.mark.parametrize(("row_count", "ten_answer_count", "expected"), [(99, 0, 0.9), (200, 0, 0.5), (200, 100, 0.3)])
def test_a_run_calibrates_on_its_best_validation_rows(monkeypatch, row_count, ten_answer_count, expected):
    def predict_cat(checkpoint, rows, cache):
        zeros, bars = torch.zeros(len(rows)), torch.ones(len(rows), 1)
        return Predictions(rows, ["cat"], zeros.long(), zeros + 0.9, zeros, bars, bars, 0 * bars.long())

    monkeypatch.setattr(finalization, "predict_rows", predict_cat)
    monkeypatch.setattr(finalization, "compute_report", lambda *args: None)
    rows = [create_row("a.jpg", "What?", ["cat", "dog"][index % 2]) for index in range(row_count)]
    rows += [Row("b.jpg", "What?", ["what"], {"dog": 0.9, "cat": 0.1}, ["cat"] + ["dog"] * 9)] * ten_answer_count
    model = create_small_model(rank=1, match_ranks=False)
    saved, checkpoint = [], SimpleNamespace(model=model, calibration=Calibration(), ranks=[])
    finalization.finalize_checkpoint(checkpoint, rows, rows, None, SimpleNamespace(complete_run=saved.append))
    assert saved[0].calibration(torch.tensor(0.9), ["cat"]).item() == pytest.approx(expected, abs=0.03)


def test_a_rank_is_captioned_by_what_it_decides_against_the_runner_up():
    rows = [
        create_row("a.jpg", "Is it wet?", "yes", "yes/no"),
        create_row("a.jpg", "Where is the kite?", "sky"),
        create_row("a.jpg", "Is it tennis or golf?", "tennis"),
    ] * 5
    ids, bars, single_rank_ids = torch.arange(3).repeat(5), torch.eye(3).repeat(5, 1) + 0.1, torch.arange(3)
    contrasts = bars[[0, 1, 1] * 5]  # rank 2 scores both of its top answers alike
    answers = ["yes", "sky", "tennis"]
    predictions = Predictions(rows, answers, ids, ids, ids, bars, contrasts, single_rank_ids.expand(15, 3))
    ranks = compute_rank_profiles(predictions, create_small_model(match_ranks=False))
    assert [rank.caption for rank in ranks] == ["yes/no", "place, either/or", "no speciality"]
    assert [rank.favours[0] for rank in ranks] == answers
    assert ranks[0].alone == {"yes/no": 100, "either/or": 0, "place": 0}


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Is the dog on the left or the right?", "left/right"),
        ("What is on the left?", "object"),
        ("What color is the sign?", "colour"),
        ("What does the sign say?", "written text"),
        ("What kind of room is this?", "place"),
        ("What is the man doing?", "activity"),
        ("Why is the door open?", "other"),
    ],
)
def test_question_kinds(question, expected):
    assert classify_question(create_row("a.jpg", question, "answer")) == expected
