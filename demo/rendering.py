"""Renders the HTML of the page and of its fragments. All templates are autoescaped."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

import mutan

from . import images, learn
from .view import Result, ViewState, compute_result

PACKAGE_DIRECTORY = Path(__file__).parent
TEMPLATES = Environment(
    loader=FileSystemLoader(PACKAGE_DIRECTORY / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    "signed": mutan.format_signed,
    "percent": mutan.format_percent,
    "confidence_label": mutan.format_confidence,
    "attention_heatmap": mutan.Heatmap.from_attention,
    "overlay": images.render_overlay,
    "thumbnail": images.render_thumbnail,
}
SAVED_TERM_DECIMALS = 4


def render_page(vqa: mutan.VQA, examples: dict[str, mutan.Example]) -> str:
    comparison = json.loads((PACKAGE_DIRECTORY / "comparison.json").read_bytes())
    return _render_template("page", vqa=vqa, examples=examples, sizes=vqa.sizes(), comparison=comparison)


def render_api_docs(root_url: str, requires_login: bool) -> str:
    return _render_template("api_docs", root_url=root_url, requires_login=requires_login)


def render_results(vqa: mutan.VQA, photo: mutan.Photo, view: ViewState) -> dict[str, Any]:
    """Return the answer, the map to draw over the photo, and the HTML of each visible fragment."""
    result = compute_result(vqa, photo, view)
    heatmap = _compute_heatmap(vqa, photo, result, view)
    context = _create_context(vqa, result, view) | {"heatmap": heatmap}
    if "pair" in view.open_panels:
        context |= _build_pair_chart(result.answer, view)
    if "words" in view.open_panels:
        context |= _compute_word_effects(vqa, photo, result, view)
    names = ["answer", "bars", "legend", *view.open_panels & {"attention", "pair", "words"}]
    return {
        "answer": "; ".join(part.answer.text if part.answer else "(declined)" for part in result.parts),
        "overlay": images.render_overlay(heatmap),
        "fragments": {name: _render_template(name, **context) for name in names},
        "learn": learn.compute_live_values(vqa, photo, result) if "learn" in view.open_panels else None,
    }


def render_saved_page(vqa: mutan.VQA, photo: mutan.Photo, view: ViewState) -> dict[str, Any]:
    """Return the selected question's fragments with all ranks on, and the terms that saved-page.js sums."""
    question = compute_result(vqa, photo, view).question
    unmasked_view = ViewState(image_key=view.image_key, question=question, comparison_answer=view.comparison_answer)
    result = compute_result(vqa, photo, unmasked_view)
    terms, priors = (
        np.round([[*item.ranks, item.bias] for item in map(explain, vqa.answers)], SAVED_TERM_DECIMALS).tolist()
        for explain in (result.answer.explain, result.answer.explain_prior)
    )
    context = _create_context(vqa, result, unmasked_view)
    data = {"answers": vqa.answers, "terms": terms, "priors": priors, "enabledRanks": view.enabled_ranks}
    chosen = [result.chart.versus] * bool(view.comparison_answer)
    return {
        "fragments": {name: _render_template(name, **context) for name in ("answer", "bars")},
        "data": data | {"comparisonAnswers": [*chosen, result.chart.answer, result.chart.versus]},
    }


def _create_context(vqa: mutan.VQA, result: Result, view: ViewState) -> dict[str, Any]:
    return {"vqa": vqa, "view": view, "result": result, "answer": result.answer, "chart": result.chart}


def _compute_heatmap(vqa: mutan.VQA, photo: mutan.Photo, result: Result, view: ViewState) -> mutan.Heatmap:
    if view.evidence_row is None:
        return mutan.Heatmap.from_attention(result.answer.attention)
    versus = None if view.shows_scores else result.chart.versus
    attribution = vqa.attribute(photo, result.question, result.chart.answer, versus, view.enabled_ranks)
    rank = None if view.evidence_row == "total" else view.evidence_row
    return mutan.Heatmap.from_evidence(attribution.compute_map(rank))


def _build_pair_chart(answer: mutan.Answer, view: ViewState) -> dict[str, Any]:
    first, second = (text.strip() for text in view.answer_pair)
    try:
        return {"pair_chart": mutan.build_chart(answer, first, second), "pair_error": None}
    except mutan.InputError as error:
        return {"pair_error": error}


def _compute_word_effects(vqa: mutan.VQA, photo: mutan.Photo, result: Result, view: ViewState) -> dict[str, Any]:
    """The two charts compare the answers with and without the photo, under each of those conditions."""
    answer, effects = result.answer, vqa.word_effects(photo, result.question, view.enabled_ranks)
    try:
        prior_answer = vqa.ask(vqa.blank, result.question, view.enabled_ranks)
    except mutan.InputError:  # adapted weights answer some taught questions only on the photos that they were taught on
        return {"effects": effects, "prior_answer": None}
    is_changed = prior_answer.text != answer.text
    return {
        "effects": effects,
        "prior_answer": prior_answer,
        "prior_chart": mutan.build_chart(prior_answer, versus=answer.text if is_changed else None),
        "photo_chart": mutan.build_chart(answer, versus=prior_answer.text if is_changed else None),
    }


def _render_template(name: str, **context: Any) -> str:
    html = TEMPLATES.get_template(f"{name}.html").render(context)
    return html.encode(errors="replace").decode()  # a lone surrogate in a question cannot be serialized as JSON
