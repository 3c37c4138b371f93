"""The teacher and the two commands that use it. BLIP is loaded once."""

import shutil

import pytest
import torch

import mutan
from mutan.checkpoint import Checkpoint
from mutan.cli import main
from mutan.device import supports_bf16
from mutan.preprocessing import preprocess_image
from mutan.training import config
from mutan.training.data.records import read_rows
from mutan.training.distillation import view_labeling
from mutan.training.distillation.objective import DistillationObjective
from mutan.training.labeling import pseudo_labeler
from mutan.training.labeling.pseudo_labeler import PseudoLabeler
from mutan.training.labeling.question_table import PADDING_ID
from mutan.training.labeling.teacher import IMAGE_SIZE, Teacher
from mutan.training.labeling.templates import TeacherQuery
from tests.support.paths import CAT, COFFEE
from tests.support.rows import create_row, write_rows

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def teacher():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")  # selects fp32
        teacher = Teacher(CPU)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pseudo_labeler, "Teacher", lambda device: teacher)
        yield teacher


@pytest.fixture
def photo_directory(tmp_path):
    (directory := tmp_path / "photos").mkdir()
    shutil.copy(CAT, directory)
    (directory / "broken.jpg").write_text("not an image")
    return directory


def load_pixels(*paths):
    return torch.stack([preprocess_image(mutan.open_photo(path), (IMAGE_SIZE,) * 2) for path in paths])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 0.001), (torch.bfloat16, 0.05)])
def test_the_teacher_agrees_with_transformers_generate(teacher, dtype, tolerance):
    if dtype == torch.bfloat16 and not supports_bf16(CPU):
        pytest.skip("needs a CPU with bf16")
    questions, pixels = ["What is in the cup?", "Where is the spoon?", "What colors is the cup?"], load_pixels(COFFEE)
    tested = teacher if dtype == torch.float32 else Teacher(CPU)
    answers = tested.answer_questions(tested.encode_images(pixels), tested.tokenize_prompts(questions)[None])
    for question, scores in zip(questions, answers.get_scores(0), strict=True):
        token_ids = teacher.tokenizer(question, return_tensors="pt").input_ids
        options = {"max_new_tokens": 8, "output_scores": True, "return_dict_in_generate": True}
        output = teacher.blip.generate(token_ids, pixels, interpolate_pos_encoding=True, **options)
        text = teacher.tokenizer.decode(output.sequences[0], skip_special_tokens=True)
        expected = torch.stack([step.softmax(-1).max() for step in output.scores]).prod().item()
        assert scores[text] == pytest.approx(expected, abs=tolerance)


def test_a_batch_gets_the_labels_of_each_image_alone(teacher):
    labeler, pixels = PseudoLabeler(Checkpoint.load(), [], CPU), load_pixels(CAT, COFFEE)
    queries = [TeacherQuery(q, q) for q in ("What colors is the cat?", "", "", "What is in the cup?", "Where is it?")]
    queries.append(TeacherQuery("", "Is this a dog or a horse?", ("dog", "horse")))
    query_ids = labeler.table.add_queries(queries).view(2, 3)
    batched, _ = labeler.label_images(pixels, query_ids)
    for index in range(2):
        expected = labeler.label_images(pixels[index, None], query_ids[index, None])[0].get_scores(0)
        assert batched.get_scores(index) == [pytest.approx(scores, abs=1e-3) for scores in expected]
    assert batched.get_scores(0)[1:] == [{}, {}]
    assert batched.get_scores(1)[2].keys() <= {"dog", "horse"}


def test_the_sampler_prefers_bank_questions_about_present_objects(vqa):
    adjectives = ["big", "small", "old", "young", "wet", "dry", "hungry", "happy", "asleep", "awake", "tame", "wild"]
    questions = [f"Is the {animal} {adjective}?" for animal in ("cat", "giraffe") for adjective in adjectives]
    labeler = PseudoLabeler(Checkpoint.load(), [create_row(question, question, None) for question in questions], CPU)
    torch.manual_seed(0)
    content = labeler.sampler.estimate_content(vqa.backbone.encode_images(mutan.open_photo(CAT)))
    (query_ids,) = labeler.sampler.sample_questions(content, 12).tolist()
    sampled = [labeler.queries[query_id].question for query_id in query_ids]
    assert len(set(query_ids) - {PADDING_ID}) == 12
    assert [question.split()[2] for question in sampled if question in questions] == ["cat"] * 8


def test_label_shards_resumes_and_relabels_a_replaced_image(teacher, photo_directory, tmp_path, capsys):
    shutil.copy(COFFEE, photo_directory)
    output_file, question = tmp_path / "labels.jsonl", "What is the main ingredient?"
    bank = write_rows(tmp_path / "bank.jsonl", [{"image": "elsewhere.jpg", "question": question}])
    options = ["--out", output_file, "--per-photo", 8, "--bank", bank, "--cache", tmp_path / "cache", "--device", "cpu"]
    command = ["label", *map(str, [photo_directory, *options])]
    main([*command, "--shard", "0/3"])
    assert len({row.image for row in read_rows([output_file])}) == 1
    main(command)
    rows = read_rows([output_file])
    assert len({(row.image, row.question) for row in rows}) == len(rows) >= 14
    assert {row.image for row in rows if row.top_answer == "cat"} == {"cat.jpg"}
    assert {row.image for row in rows if row.question == question} == {"cat.jpg", "coffee.jpg"}
    assert "broken.jpg" in capsys.readouterr().out

    shutil.copy(COFFEE, photo_directory / "cat.jpg")
    main(command)
    answers = {row.top_answer for row in read_rows([output_file]) if row.image == "cat.jpg"}
    assert "cat" not in answers and any("coffee" in answer for answer in answers)


def create_distil_command(tmp_path, photo_directory, image_name, mode=("--backbone-rate", 5e-4)):
    rows = write_rows(tmp_path / "rows.jsonl", [{"image": image_name, "question": "What is it?", "answers": ["cat"]}])
    options = ["--photos", photo_directory, "--out", tmp_path / "out", "--cache", tmp_path / "cache", "--device", "cpu"]
    return ["distil", *map(str, [rows, *options, "--views", 6, "--steps", 6, "--rate", 1e-4, *mode])]


def test_distil_reports_a_missing_image_before_it_starts(photo_directory, tmp_path):
    with pytest.raises(SystemExit, match=r"missing\.jpg"):
        main(create_distil_command(tmp_path, photo_directory, "missing.jpg"))
    assert not (tmp_path / "out").exists()


def test_distil_trains_the_backbone_and_resumes_without_the_teacher(
    vqa, teacher, photo_directory, tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(config.DISTILLATION_DEFAULTS, "blip", {"images_per_batch": 3, "questions_per_image": 14})
    monkeypatch.setattr(view_labeling, "MIN_VIEWS_PER_IMAGE", 3)
    compute_loss, first_call = DistillationObjective.forward, []

    def compute_evaluation_loss(objective, batch):
        torch.manual_seed(0)
        with torch.no_grad():
            return compute_loss(objective.eval(), batch).item()

    def compute_loss_or_interrupt(objective, batch):
        if not first_call:
            first_call.extend([objective, batch, compute_evaluation_loss(objective, batch)])
            raise KeyboardInterrupt
        first_call[0] = objective  # the resumed run has its own
        return compute_loss(objective, batch)

    monkeypatch.setattr(DistillationObjective, "forward", compute_loss_or_interrupt)
    with pytest.raises(SystemExit):
        main(command := create_distil_command(tmp_path, photo_directory, "cat.jpg"))
    monkeypatch.setattr(Teacher, "encode_images", lambda *args: pytest.fail("the label shards were not reused"))
    main(command)
    objective, batch, initial_loss = first_call
    assert compute_evaluation_loss(objective, batch) < initial_loss and "broken.jpg" in capsys.readouterr().out

    trained = mutan.load(tmp_path / "out")
    assert trained.answers == vqa.answers and trained.ask(CAT, "What animal is this?").text == "cat"
    before, after = vqa.checkpoint.backbone, trained.checkpoint.backbone
    assert all(not before.delta or not before.delta[name].equal(after.delta[name]) for name in after.delta)
    assert not before.int8_tables.ranges.equal(after.int8_tables.ranges)


def test_distil_with_its_own_labels_loads_no_teacher_and_keeps_the_image_encoder(
    vqa, photo_directory, tmp_path, monkeypatch
):
    monkeypatch.setitem(config.DISTILLATION_DEFAULTS, "self", {"images_per_batch": 4, "questions_per_image": 16})
    monkeypatch.setattr(pseudo_labeler, "Teacher", lambda device: pytest.fail("BLIP was loaded"))
    main(create_distil_command(tmp_path, photo_directory, "cat.jpg", ("--teacher", "self")))

    start, trained = Checkpoint.load(None).model, Checkpoint.load(tmp_path / "out").model
    assert not trained.attention.position_direction.weight.equal(start.attention.position_direction.weight)
    assert trained.image_encoder.region_projection.weight.equal(start.image_encoder.region_projection.weight)
    assert mutan.load(tmp_path / "out").ask(CAT, "What animal is this?").text == "cat"
