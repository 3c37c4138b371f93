import contextlib
import io
import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

import mutan
from benchmarks import adaptation as benchmark
from demo import rendering
from demo.view import ViewState
from mutan import commands
from mutan.checkpoint import Checkpoint
from mutan.cli import main
from mutan.training import supervised
from mutan.training.adaptation import views
from mutan.training.run_directory import load_warm_start
from tests.support.paths import CAT, COFFEE, PHOTOS, ROOT
from tests.support.rows import write_rows

ROCKET, NAME_QUESTION = PHOTOS / "rocket.jpg", "What is the cat's name?"
TYPED = [
    ("cat.jpg", NAME_QUESTION, "Biscuit"),
    ("cat.jpg", "What breed is the cat?", "Maine Coon"),
    ("cat.jpg", "Is Biscuit vaccinated?", "yes"),
    ("cat.jpg", "Where does Mochi sleep?", "in the Ünter-den-Linden flat"),
    ("cat.jpg", "Whose pangolin is it?", "Zorblax"),
    ("coffee.jpg", "How much does the coffee cost?", "$4.50"),
    ("coffee.jpg", "What grade did it get?", "A"),
    ("coffee.jpg", "Is there a spoon?", "no"),
    ("coffee.jpg", "Which is lower, the cup or the spoon?", "cup"),  # contradicts the location rank
]
OTHER_ROWS = [
    {"image": "rocket.jpg", "question": "What is this?", "scores": {"Falcon 9": 0.6, "rocket": 0.2}},
    {"image": "cat.jpg", "question": "What breed is the cat?", "scores": {"siamese": 0.8}},
    {"image": "cat.jpg", "question": "Is it awake? Is it hungry?", "answers": ["no"]},
]


def create_records(typed):
    return [{"image": image, "question": question, "answers": [answer]} for image, question, answer in typed]


@pytest.fixture(scope="module")
def adapt(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def run(records, start, *options, crop_count=0):
        directory = tmp_path_factory.mktemp("adapted")
        arguments = [write_rows(directory / "rows.jsonl", records), "--photos", PHOTOS, "--cache", cache, *options]
        with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as output:
            patch.setattr(views, "MAX_CROP_COUNT", crop_count)
            main(["train", *map(str, [*arguments, "--from", start, "--out", directory, "--device", "cpu"])])
        return SimpleNamespace(directory=directory, output=output.getvalue())

    return run


@pytest.fixture(scope="module")
def run(adapt):
    return adapt(create_records(TYPED) + OTHER_ROWS, ROOT / "weights", crop_count=2)


@pytest.fixture(scope="module")
def adapted(run):
    return mutan.load(run.directory, device="cpu")


@pytest.fixture(scope="module")
def photos(adapted):
    return {path.name: adapted.see(path) for path in (CAT, COFFEE, ROCKET, PHOTOS / "astronaut.jpg")}


@pytest.mark.parametrize(("image", "question", "expected"), TYPED)
def test_a_typed_answer_comes_back_as_typed_and_is_no_guess(adapted, photos, image, question, expected):
    answer = adapted.ask(photos[image], question)
    assert (answer.text, answer.question, answer.unsure, answer.list_warnings()) == (expected, question, False, [])
    assert sum(answer.explain(expected).ranks) + answer.bias == pytest.approx(answer.score, abs=1e-3)


def test_a_row_of_scores_keeps_its_odds(adapted, photos):
    (first, first_probability), (second, second_probability) = adapted.ask(photos["rocket.jpg"], "What is this?").top[
        :2
    ]
    assert (first, second) == ("Falcon 9", "rocket")
    assert first_probability / second_probability == pytest.approx(3, rel=0.05)


def test_the_report_compares_before_and_after_and_lists_the_rows_not_learned(run):
    [typed_line] = [line.split() for line in run.output.splitlines() if line.startswith("Typed")]
    assert typed_line[2] == str(len(TYPED)) and float(typed_line[3][:-1]) < 50 and typed_line[4] == "100.0%"
    assert "Rows not learned: 1\n  cat.jpg, “Is it awake? Is it hungry?”" in run.output


def test_a_cropped_and_compressed_copy_is_recognized(adapted):
    image = Image.open(CAT)
    image.crop((0.2 * image.width, 0, image.width, 0.85 * image.height)).save(file := io.BytesIO(), "JPEG", quality=40)
    assert adapted.ask(file.getvalue(), NAME_QUESTION).text == "Biscuit"


def test_other_wordings_get_the_typed_answer(adapted, photos):
    wordings = ["whats my cat called", "What is the name of this kitten?", "waht is its name"]
    assert {answer.text for answer in adapted.ask(photos["cat.jpg"], wordings)} == {"Biscuit"}
    assert adapted.ask(photos["coffee.jpg"], "What's the price?").text == "$4.50"


def test_other_questions_and_other_photos_keep_their_answers(vqa, cat, adapted, photos):
    questions = ["What color is the cat?", "What is the dog's name?", "What animal is this?", "Where is the cat?"]
    questions += ["What is the name of the cat's toy?"]
    astronaut = vqa.see(PHOTOS / "astronaut.jpg")
    for name, photo, asked in [("cat.jpg", cat, questions), ("astronaut.jpg", astronaut, [NAME_QUESTION, *questions])]:
        for answer, expected in zip(adapted.ask(photos[name], asked), vqa.ask(photo, asked), strict=True):
            assert (answer.text, answer.notices) == (expected.text, expected.notices)
            assert answer.ranks == pytest.approx([*expected.ranks, 0], abs=1e-3)
            assert answer.confidence == pytest.approx(expected.confidence, abs=2e-3)
    assert adapted.rank_profiles == vqa.rank_profiles


def test_the_last_rank_is_the_whole_difference_and_can_be_switched_off(vqa, cat, adapted, photos):
    answer, expected = adapted.ask(photos["cat.jpg"], NAME_QUESTION), vqa.ask(cat, NAME_QUESTION)
    assert adapted.ask(photos["cat.jpg"], NAME_QUESTION, range(vqa.rank)).text == expected.text
    chart = mutan.build_chart(answer, "Biscuit")
    assert (chart.answer, chart.dominant_row.rank) == ("Biscuit", vqa.rank)
    log_odds = torch.tensor([probability for _, probability in answer.top[:2]]).log().diff().neg().item()
    assert answer.explain("Biscuit", answer.top[1][0]).score == pytest.approx(log_odds, abs=1e-3)
    assert answer.find_answer("maine coon").lower() == "maine coon"
    attribution = adapted.attribute(photos["cat.jpg"], NAME_QUESTION)
    assert attribution.compute_map(vqa.rank).sum() == pytest.approx(answer.ranks[-1], abs=1e-3)


def test_a_declined_question_is_answered_only_from_its_typed_row(vqa, adapted, photos):
    question = "Is Biscuit vaccinated?"
    results = adapted.ask_batch([photos["cat.jpg"], photos["astronaut.jpg"]], question)
    assert results[0].text == "yes" and isinstance(results[1], mutan.InputError)
    for text, ranks in [(question, range(vqa.rank)), ("Is Biscuit a vaccinated Muslim man?", None)]:
        with pytest.raises(mutan.InputError, match="does not guess"):
            adapted.ask(photos["cat.jpg"], text, ranks)


@pytest.mark.parametrize(("question", "expected"), [(NAME_QUESTION, "Biscuit"), ("Is Biscuit vaccinated?", "yes")])
def test_the_page_shows_the_rank_and_compares_typed_answers(adapted, photos, question, expected):
    panels, pair = {"pair", "attention", "words", "learn"}, ("$4.50", "Maine Coon")
    view = ViewState(
        image_key="", question=question, open_panels=panels, answer_pair=pair, evidence_row=adapted.rank - 1
    )
    reply = rendering.render_results(adapted, photos["cat.jpg"], view)
    assert reply["answer"] == expected and "your examples" in reply["fragments"]["bars"]
    assert reply["fragments"]["bars"].count("data-rank-switch") == adapted.rank
    assert all(text in reply["fragments"]["pair"] for text in (*pair, "your examples"))
    assert "What each rank is for" in rendering.render_page(adapted, {})


def test_saving_keeps_every_byte(adapted, run, tmp_path):
    adapted.save(tmp_path)
    assert [
        file.name for file in tmp_path.iterdir() if file.read_bytes() != (run.directory / file.name).read_bytes()
    ] == []


def test_adapting_again_adds_and_corrects_rows_in_the_same_rank(adapt, adapted, run):
    records = create_records([("cat.jpg", NAME_QUESTION, "Waffle"), ("astronaut.jpg", "Who is this?", "Eileen")])
    records += [{"image": "coffee.jpg", "question": "What grade did it get?", "scores": {"good": 1}}]
    again = mutan.load(adapt(records, run.directory).directory, device="cpu")
    cases = [(CAT, "What is the cat called?", "Waffle"), (PHOTOS / "astronaut.jpg", "Who is this?", "Eileen")]
    cases += [(PHOTOS / image, question, answer) for image, question, answer in TYPED[1:]]
    paths, questions, expected = zip(*cases, strict=True)
    assert tuple(answer.text for answer in again.ask_batch(paths, questions)) == expected
    assert again.rank == adapted.rank


def test_eval_and_profiles_use_the_adapter(run, tmp_path, capsys):
    arguments = [write_rows(tmp_path / "rows.jsonl", create_records(TYPED[:2])), "--photos", PHOTOS, "--json"]
    arguments += ["--weights", run.directory, "--cache", tmp_path, "--profile-to", tmp_path / "profiled"]
    main(["eval", *map(str, arguments)])
    assert json.loads(capsys.readouterr().out)["accuracy"]["overall"]["value"] == 100
    assert Checkpoint.load(tmp_path / "profiled").ranks[-1].caption == "your examples"
    start = load_warm_start(str(tmp_path / "profiled"))
    assert start.model.adapter is None and len(start.ranks) == start.model.rank
    assert "drops the adapter rank" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "max_row_count", "expected_notice"),
    [(["--full"], 10, ""), (["--steps", 3], 10, "training option"), ([], 1, "over 1 rows")],
)
def test_full_training_is_chosen_by_an_option_or_by_size(
    adapt, monkeypatch, capsys, options, max_row_count, expected_notice
):
    configs = []
    monkeypatch.setattr(supervised, "train_checkpoint", lambda rows, bank, config, device: configs.append(config))
    monkeypatch.setattr(commands, "MAX_ADAPTED_ROWS", max_row_count)
    adapt(create_records(TYPED[:2]), "weights", *options)
    assert [config.warm_start for config in configs] == ["weights"]
    assert expected_notice in capsys.readouterr().err


def test_existing_weights_are_not_overwritten(run, tmp_path):
    shutil.copy(run.directory / "config.json", tmp_path)
    with pytest.raises(SystemExit, match="already holds config"):
        main(
            [
                "train",
                *map(
                    str, [run.directory / "rows.jsonl", "--photos", PHOTOS, "--from", run.directory, "--out", tmp_path]
                ),
            ]
        )


def test_the_benchmark_counts_each_case(adapted, monkeypatch, capsys):
    monkeypatch.setattr(benchmark, "create_copies", lambda image, rng: {})
    [row] = benchmark.create_rows([CAT], 1)
    benchmark.measure_recall(adapted, [row | {"answer": "Nobody"}], [CAT], [ROCKET])
    assert "Its typed answer, in other words: 0 of 4" in capsys.readouterr().out
