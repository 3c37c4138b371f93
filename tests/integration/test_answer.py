import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mutan
from tests.support.paths import ROOT

QUESTION = "What animal is this?"


def test_answers_make_rows_of_plain_values(vqa, cat):
    answers = vqa.ask(cat, [QUESTION, "Is it safe to eat?", "What anmal is this?"])
    frame, dict_frame = pd.DataFrame(answers), pd.DataFrame([answer.to_dict() for answer in answers])
    assert list(frame.question) == [QUESTION, "Is it safe to eat?", QUESTION]
    assert list(frame.text) == list(dict_frame.answer) == [answer.text for answer in answers]
    assert frame.shape == dict_frame.shape and not dict_frame.isna().any(axis=None)
    assert len(json.dumps(frame.to_dict("records"))) < 4000
    assert answers[0].to_reply().keys() - {"unsure"} == {"answer", "confidence", "top", "ranks", "bias", "score"}


@pytest.mark.parametrize("ranks", [None, [0, 8]])
def test_pickled_answer_is_small_and_explains_any_answer(vqa, ranks):
    noise = np.random.default_rng(0).integers(0, 2, (640, 640, 3), np.uint8) * 255  # the largest preview
    answer = vqa.ask(noise, QUESTION, ranks)
    content = pickle.dumps(answer)
    assert len(content) < 500_000
    loaded = pickle.loads(pickle.dumps(pickle.loads(content)))
    assert (loaded, loaded.question, loaded.enabled_ranks) == (answer, QUESTION, answer.enabled_ranks)
    assert (loaded.attention == answer.attention).all()
    for method in (mutan.Answer.explain, mutan.Answer.explain_prior):
        expected, actual = (method(result, "two", vqa.answers[-1]) for result in (answer, loaded))
        assert [*actual.ranks, actual.bias] == pytest.approx([*expected.ranks, expected.bias], abs=1e-4)


def test_pickled_attribution_keeps_its_maps(vqa, cat):
    result = vqa.attribute(cat, QUESTION)
    content = pickle.dumps(result)
    assert len(content) < 20_000
    assert pickle.loads(content).compute_map() == pytest.approx(result.compute_map(), abs=1e-4)


@pytest.mark.parametrize("size", [(3000, 2000), (1, 5000), (40, 30)])
def test_preview_shows_the_photo_without_its_metadata(vqa, size):
    buffer = io.BytesIO()
    Image.new("RGB", size, "red").save(buffer, "JPEG", comment="secret")
    [batched] = vqa.ask_batch([buffer.getvalue()], [QUESTION])
    for answer in (vqa.ask(buffer.getvalue(), QUESTION), batched):
        assert max(answer.preview.size) <= 640 and b"secret" not in pickle.dumps(answer)
        assert answer.preview.getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=4)


def test_plot_draws_the_chart_data_and_the_question_as_typed(vqa, cat):
    answer = vqa.ask(cat, r"Is the cat $5 \frac or $6?", ranks=range(1, vqa.rank))
    figure, rows = answer.plot(versus="dog"), mutan.build_chart(answer, versus="dog").rows
    figure.savefig(io.BytesIO(), format="pdf")
    priors, evidence = next(axes for axes in figure.axes if axes.containers).containers
    assert [bar.get_width() for bar in priors] == pytest.approx([row.prior for row in rows])
    assert np.add(priors.datavalues, evidence.datavalues)[:-1] == pytest.approx(
        answer.explain(answer.text, "dog").ranks
    )
    assert sum(len(axes.images) for axes in figure.axes) == 2 and answer.question in figure.get_suptitle()
    with pytest.raises(mutan.InputError, match="evidence_map must have shape"):
        answer.plot(evidence_map=np.zeros((vqa.rank, 9, 9)))


def test_notebook_view_escapes_the_question(vqa):
    answer = vqa.ask(vqa.blank, "Is it a <b onclick=x>cat</b>?")
    html = answer._repr_html_()
    assert "<b onclick" not in html and "&lt;b onclick=x&gt;" in html
    assert mutan.build_chart(answer).summary in html


def test_example_notebook_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [Path(sys.executable).with_name("jupyter-execute"), ROOT / "examples/explain.ipynb"]
    subprocess.run([*command, f"--output={tmp_path / 'executed.ipynb'}"], check=True)
    notebook = nbformat.read(tmp_path / "executed.ipynb", as_version=4)
    view, figure, ablation, table = (cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code")
    assert "Why “cat” and not" in view["text/html"] and "With 1 rank off" in ablation["text/html"]
    assert "image/png" in figure and "Is it asleep?" in table["text/html"]
