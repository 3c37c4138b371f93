import dataclasses

import matplotlib
import pytest

import mutan
from demo import app, rendering
from demo.view import ViewState
from mutan.model import ModelConfig, MutanVQA
from tests.support.paths import CAT

ALL_PANELS = {"pair", "attention", "words"}


def test_model_with_one_rank_renders_one_bar_and_one_switch(vqa):
    config = ModelConfig(fusion="mlb", match_ranks=False)
    model = MutanVQA(config, len(vqa.checkpoint.vocabulary.words), len(vqa.answers))
    mlb = mutan.VQA(dataclasses.replace(vqa.checkpoint, model=model, ranks=[]), vqa.device, "fp32")
    view = ViewState(image_key="", question="What is this?", open_panels=ALL_PANELS, evidence_row=0)
    fragments = rendering.render_results(mlb, mlb.see(CAT), view)["fragments"]
    assert set(fragments) == {"answer", "bars", "legend", *ALL_PANELS}
    assert "no ranks" in fragments["bars"] and fragments["bars"].count("--prior") == 3  # with bias and total
    assert fragments["bars"].count("data-rank-switch") == 1
    assert "What each rank is for" not in rendering.render_page(mlb, {})


def test_warm_up_leaves_no_template_or_matplotlib_backend_to_load(vqa, cat, monkeypatch):
    rendering.TEMPLATES.cache.clear()
    app.warm_up(vqa)
    monkeypatch.setattr(rendering.TEMPLATES.loader, "get_source", lambda *args: pytest.fail(f"{args} was loaded"))
    view = ViewState(image_key="", question="What animal is this?")
    assert rendering.render_results(vqa, cat, view)["answer"] == "cat"
    assert matplotlib.get_backend() == "agg"


@pytest.mark.parametrize(("text", "expected"), [("<b>", "&lt;b&gt;"), ("\ud83d", "?")])
def test_question_is_rendered_as_valid_text(vqa, cat, text, expected):
    view = ViewState.model_construct(image_key="", question=f"What animal is this {text}")
    assert f"this {expected}<" in rendering.render_results(vqa, cat, view)["fragments"]["answer"]


@pytest.mark.parametrize(
    ("prior_log_odds", "photo_log_odds", "expected"),
    [(-0.02, 3, "That is a tie"), (0.02, 3, "That is a tie"), (-3, 0.02, "it is a tie"), (-3, 3, "changed its mind")],
)
def test_photo_is_said_to_change_the_answer_only_without_a_tie(vqa, cat, prior_log_odds, photo_log_odds, expected):
    class FixedOddsModel:
        """Gives “yes” the stated log-odds against “no”."""

        def __getattr__(self, name):
            return getattr(vqa, name)

        def ask(self, photo, question, ranks=None):
            answer, log_odds = vqa.ask(photo, question, ranks), photo_log_odds if photo is cat else prior_log_odds
            scores = {"yes": log_odds, "no": 0}
            top = [(text, 0.5) for text in sorted(scores, key=scores.get, reverse=True)]

            def explain(text, versus=None):
                return mutan.Explanation(answer.ranks, 0, scores[text] - scores.get(versus, 0))

            vars(answer).update(text=top[0][0], top=top, explain=explain)
            return answer

    view = ViewState(image_key="", question="Is it asleep?", open_panels={"words"})
    words = rendering.render_results(FixedOddsModel(), cat, view)["fragments"]["words"]
    assert expected in words and ("changed its mind" in words) == (expected == "changed its mind")
