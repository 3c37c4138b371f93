import itertools
import json
import math
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

import mutan
from benchmarks import fusions
from mutan.checkpoint import REQUIRED_FILES, Checkpoint
from mutan.cli import main
from mutan.model import ModelConfig
from mutan.training import supervised, trainer
from mutan.training.config import RunConfig
from mutan.training.data.feature_cache import FeatureCache
from mutan.training.data.records import read_rows
from mutan.training.losses import AnswerObjective
from tests.support.paths import CAT, COFFEE, PHOTOS, ROOT
from tests.support.rows import write_rows

EXPECTED_ANSWERS = {
    "cat.jpg": ["cat", "yes", "brown"],
    "coffee.jpg": ["coffee", "no", "red"],
    "rocket.jpg": ["rocket", "no", "blue"],
    "astronaut.jpg": ["woman", "yes", "orange"],
}
QUESTIONS = ["What is this?", "Is it alive?", "What color is it?"]
TINY_SIZES = {"aligned": 16, "lexical": 8, "width": 32, "rank": 3, "core": 16, "film": 8, "glance": 8}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def rows_file(tmp_path_factory):
    rows = [
        {"image": name, "question": question, "answers": [answer]}
        for name, answers in EXPECTED_ANSWERS.items()
        for question, answer in zip(QUESTIONS, answers, strict=True)
    ]
    return write_rows(tmp_path_factory.mktemp("data") / "rows.jsonl", rows * 2)


@pytest.fixture(scope="module")
def train_tiny(rows_file, cache):
    def train(output_directory, steps=120, **architecture):
        options = {"images_per_batch": 4, "questions_per_image": 3, "learning_rate": 1e-2, "word_count": 60}
        config = RunConfig(
            PHOTOS, output_directory, cache, steps, model=ModelConfig(**TINY_SIZES, **architecture), **options
        )
        supervised.train_checkpoint(read_rows([rows_file]), [], config, torch.device("cpu"))
        return output_directory

    return train


@pytest.fixture(scope="module")
def tiny_weights(train_tiny, tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def run_eval(tiny_weights, cache, capsys):
    def run(*arguments, weights=tiny_weights, cache=cache):
        main(["eval", *map(str, [*arguments, "--photos", PHOTOS, "--weights", weights, "--cache", cache]), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


def read_files(directory):
    return {file.relative_to(directory): file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def test_a_tiny_run_learns(tiny_weights):
    vqa = mutan.load(tiny_weights)
    for name, expected in EXPECTED_ANSWERS.items():
        assert [answer.text for answer in vqa.ask(PHOTOS / name, QUESTIONS)] == expected
    assert len(vqa.rank_profiles) == vqa.rank == 7
    assert [rank.caption for rank in vqa.rank_profiles[3:]] == [caption.text for caption in vqa.rank_captions[3:]]
    assert {file.name for file in tiny_weights.iterdir()} == set(REQUIRED_FILES)


def test_an_interrupted_run_resumes_to_the_same_weights_and_keeps_other_files(
    train_tiny, tiny_weights, tmp_path, monkeypatch
):
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished/draft.txt").write_text("mine")
    compute_loss, calls = AnswerObjective.forward, itertools.count(1)

    def compute_loss_or_interrupt(*args):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return compute_loss(*args)

    monkeypatch.setattr(AnswerObjective, "forward", compute_loss_or_interrupt)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "SAVE_INTERVAL_SECONDS", 0)
        train_tiny(tmp_path)
    with pytest.raises(mutan.InputError, match="other data or options"):
        train_tiny(tmp_path, steps=7)
    train_tiny(tmp_path)
    assert next(calls) == 122  # 120 steps and the interrupted one
    resumed, expected = (load_file(directory / "model.safetensors") for directory in (tmp_path, tiny_weights))
    torch.testing.assert_close(resumed, expected, rtol=0, atol=0)
    assert (tmp_path / "unfinished/draft.txt").read_text() == "mine"


@pytest.mark.parametrize("name", [*REQUIRED_FILES, "backbone.safetensors", ".mutan-run/notes.txt"])
def test_a_run_refuses_to_overwrite_or_delete_an_existing_file(train_tiny, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    files = read_files(tmp_path)
    with pytest.raises(mutan.InputError, match=name.split("/")[0]):
        train_tiny(tmp_path)
    assert read_files(tmp_path) == files


@pytest.mark.parametrize("fusion", ["concat", "mcb", "mlb", "tucker"])
def test_every_fusion_learns_and_has_one_bar(train_tiny, tmp_path, fusion):
    answer = mutan.load(train_tiny(tmp_path, 60, fusion=fusion, match_ranks=False)).ask(COFFEE, QUESTIONS[0])
    assert (answer.text, len(answer.ranks)) == ("coffee", 1)


def test_full_training_counts_the_term_of_the_location_rank(vqa, cache, tmp_path):
    row = {"image": "astronaut.jpg", "question": "Which side is the flag on?", "answers": ["right"]}
    rows, checkpoint = read_rows([write_rows(tmp_path / "rows.jsonl", [row])]), Checkpoint.load(ROOT / "weights")
    features = FeatureCache(cache, PHOTOS, checkpoint.backbone, torch.device("cpu"))
    features.add_images([row["image"]])
    config = RunConfig(PHOTOS, tmp_path, cache, steps=1, images_per_batch=2, word_dropout=0, rank_loss_weight=0)
    batch = next(supervised.iterate_batches(rows, [], checkpoint.vocabulary, features, config, 0))
    answers = [vqa.ask(photo, row["question"]) for photo in (PHOTOS / row["image"], vqa.blank)]
    expected = -sum(math.log(dict(answer.top)["right"]) for answer in answers) / 2
    assert AnswerObjective(checkpoint.model, config)(batch).item() == pytest.approx(expected, abs=0.05)


def test_a_warm_start_adds_words_and_answers_from_rows_bank_and_boxes(vqa, cache, tmp_path, monkeypatch):
    rows = [{"image": "cat.jpg", "question": "Which moggy is this?", "answers": ["mackerel tabby"]}]
    rows += [{"image": "coffee.jpg", "question": "What is in the cup?", "answers": ["coffee"]}] * 2
    bank = [{"image": "elsewhere.jpg", "question": "Is it a pangolin moggy?", "answers": ["no"]}] * 2
    boxes = [{"image": "coffee.jpg", "objects": [["demitasse", 0.5, 0.5, 0.2, 0.2]] * 2}]
    files = [write_rows(tmp_path / f"{index}.jsonl", content) for index, content in enumerate((rows, bank, boxes))]
    options = ["--bank", files[1], "--boxes", files[2], "--from", ROOT / "weights", "--steps", 12, "--cache", cache]
    iterate_batches, train_rows = supervised.iterate_batches, []

    def iterate_small_batches(rows, blank_rows, vocabulary, cache, config, first_step):
        train_rows.extend(rows)
        return iterate_batches(rows, blank_rows, vocabulary, cache, replace(config, images_per_batch=7), first_step)

    monkeypatch.setattr(supervised, "iterate_batches", iterate_small_batches)
    main(["train", *map(str, [files[0], "--photos", PHOTOS, "--out", tmp_path / "out", *options])])
    adapted = mutan.load(tmp_path / "out")
    assert adapted.answers == [*vqa.answers, "mackerel tabby"]
    assert (adapted.checkpoint.calibration, adapted.rank_profiles) == (vqa.checkpoint.calibration, vqa.rank_profiles)
    answer = adapted.ask(CAT, "Which moggy is this?")
    assert (answer.text, answer.notices) == ("mackerel tabby", [])
    assert "pangolin" in set(adapted.checkpoint.vocabulary.words) - set(vqa.checkpoint.vocabulary.words)
    assert [row.top_answer for row in train_rows if "demitasses" in row.words] == ["2"]
    assert adapted.ask(PHOTOS / "rocket.jpg", "What color is the sky?").text == "blue"


def test_eval_scores_and_predicts(run_eval, rows_file, tmp_path):
    rows = [{"image": "cat.jpg", "question": QUESTIONS[0], "question_id": 7}]
    rows += [{"image": "cat.jpg", "question": QUESTIONS[1], "answers": ["yes"] + ["no"] * 9, "answer_type": "number"}]
    files = rows_file, write_rows(tmp_path / "more.jsonl", rows)
    for name in ("out.jsonl", "out.json", "out.json"):  # earlier predictions may be replaced
        report = run_eval(*files, "--predictions", tmp_path / name)
    assert report["accuracy"]["overall"]["value"] == pytest.approx(37.6 + 49.3 + 13.1 * 0.3)
    assert report["unrelated_photo"] < 60
    predictions = json.loads((tmp_path / "out.json").read_text())
    assert predictions == list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [p["answer"] for p in predictions] == [*itertools.chain(*EXPECTED_ANSWERS.values())] * 2 + ["cat", "yes"]
    assert predictions[-2]["question_id"] == 7


def test_eval_gives_the_confidence_and_bars_of_ask(run_eval, vqa, cat, tmp_path):
    rows = [{"image": "rocket.jpg", "question": QUESTIONS[1]}]
    rows += [{"image": "cat.jpg", "question": QUESTIONS[2], "answers": ["brown"]}]
    options = ["--profile-to", tmp_path / "profiled", "--predictions", tmp_path / "out.json", "--device", "cpu"]
    report = run_eval(write_rows(tmp_path / "rows.jsonl", rows), *options, weights=ROOT / "weights")
    answer = vqa.ask(cat, QUESTIONS[2])
    bars, tolerance = (
        torch.tensor(answer.explain(answer.text, answer.top[1][0]).ranks).abs(),
        6e-4,
    )  # shares are stored with three decimals
    expected = [{"colour": pytest.approx(share, abs=tolerance)} for share in (bars / bars.sum()).tolist()]
    assert [rank.share for rank in Checkpoint.load(tmp_path / "profiled").ranks] == expected
    assert json.loads((tmp_path / "out.json").read_text())[1]["confidence"] == pytest.approx(
        answer.confidence, abs=2e-4
    )
    assert report["unrelated_photo"] is None  # the rows with answers have one image


def test_eval_corrects_and_rewrites_a_question_like_ask(run_eval, vqa, cat, tmp_path):
    questions = ["waht colr is teh cat", "Is it a pangolin or not?", "Describe this photo", "Is it wet? Is it red?"]
    rows = [{"image": "cat.jpg", "question": question, "answers": ["yes"]} for question in questions]
    options = ["--predictions", tmp_path / "out.json", "--device", "cpu"]
    run_eval(write_rows(tmp_path / "rows.jsonl", rows), *options, weights=ROOT / "weights")
    *predictions, rejected = json.loads((tmp_path / "out.json").read_text())
    expected = [(answer.text, pytest.approx(answer.confidence, abs=2e-4)) for answer in vqa.ask(cat, questions[:-1])]
    assert [(row["answer"], row["confidence"]) for row in predictions] == expected
    assert rejected["answer"] in ("yes", "no")


def test_eval_overwrites_only_its_own_weights_and_predictions(run_eval, rows_file, tiny_weights, tmp_path):
    shutil.copytree(ROOT / "tests/support/checkpoints/format2", tmp_path / "other")
    (tmp_path / "notes.txt").write_text("mine")
    shutil.copy(rows_file, tmp_path)
    files = read_files(tmp_path)
    for option, name in [("--profile-to", "other"), ("--predictions", "notes.txt"), ("--predictions", "rows.jsonl")]:
        with pytest.raises(SystemExit, match=f"{option} .*{name}"):
            run_eval(rows_file, option, tmp_path / name)
    assert read_files(tmp_path) == files
    weights = shutil.copytree(tiny_weights, tmp_path / "same")
    first_row = write_rows(tmp_path / "one.jsonl", [json.loads(rows_file.read_text().splitlines()[0])])
    run_eval(first_row, "--profile-to", weights, weights=weights)
    assert Checkpoint.load(weights).ranks[0].share.keys() == {"object"}


def test_corrupt_cache_files_are_recomputed(run_eval, rows_file, tmp_path):
    expected = run_eval(rows_file, cache=tmp_path)
    corruptions = [
        lambda content: b"",
        lambda content: content[:1000],
        lambda content: bytes(len(content)),
        lambda content: content[:500] + bytes(5000) + content[5500:],
    ]
    for file, corrupt in zip(tmp_path.glob("*/*"), corruptions, strict=True):
        file.write_bytes(corrupt(file.read_bytes()))
    assert run_eval(rows_file, cache=tmp_path) == expected


def test_a_missing_image_is_named(run_eval, tmp_path):
    rows = [{"image": "missing.jpg", "question": QUESTIONS[0], "answers": ["cat"]}]
    with pytest.raises(SystemExit, match=r"missing\.jpg"):
        run_eval(write_rows(tmp_path / "rows.jsonl", rows))


def test_the_fusion_benchmark_trains_and_scores_a_run(rows_file, tiny_weights, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(fusions, "RUNS", {"MLB": ModelConfig(**TINY_SIZES, fusion="mlb", match_ranks=False)})
    monkeypatch.setattr(fusions, "split_rows", lambda rows: (rows, [replace(row, answers=()) for row in rows]))
    options = ["--dev", rows_file, "--dev-photos", PHOTOS, "--tables", tiny_weights, "--out", tmp_path / "out.json"]
    fusions.main(list(map(str, [rows_file, "--photos", PHOTOS, "--cache", cache, "--steps", 2, *options])))
    (result,) = json.loads((tmp_path / "out.json").read_text())
    assert result["name"] == "MLB" and 0 <= result["accuracy"] <= 100 and result["loss"] > 0
