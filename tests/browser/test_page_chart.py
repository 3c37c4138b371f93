"""The main chart: its bars, rank switches and evidence maps, and a pinned result beside it."""

import math

import numpy as np
import pytest
from playwright.sync_api import expect

import mutan
from tests.support.page import (
    ask_question,
    choose_file,
    click_and_wait,
    compute_bars,
    read_bars,
    read_image,
    wait_until_idle,
)
from tests.support.paths import COFFEE

QUESTION = "What is in the cup?"
EXAMPLE_QUESTION = "What animal is this?"


def test_bars_of_an_upload_match_the_library(page, vqa):
    choose_file(page, COFFEE.read_bytes())
    ask_question(page, QUESTION)  # while the upload is in progress
    photo = vqa.see(COFFEE)
    chart = mutan.build_chart(answer := vqa.ask(photo, QUESTION))
    expect(page.locator("#answer")).to_have_text(answer.text)
    expect(page.locator(".chart-card .summary")).to_have_text(chart.summary)
    assert read_bars(page) == compute_bars(vqa, photo, QUESTION, answer.text, chart.versus)

    versus, probability = answer.top[3]
    page.locator("[data-comparison-answer]").nth(2).click()
    expect(page.locator(".chart-card h2")).to_contain_text(f"not “{versus}”")
    expect(page.locator("[data-comparison-answer]").nth(2)).to_be_focused()
    assert read_bars(page)[:-1].sum() == pytest.approx(math.log(answer.top[0][1] / probability), abs=1e-3)

    click_and_wait(page, "[data-shows-scores=true]")
    for series, text in (("answer", answer.text), ("versus", versus)):
        assert read_bars(page, f".bar.{series}") == compute_bars(vqa, photo, QUESTION, text)


def test_selected_bar_shows_its_evidence_map(page, vqa, cat):
    chart = mutan.build_chart(vqa.ask(cat, EXAMPLE_QUESTION))
    attribution = vqa.attribute(cat, EXAMPLE_QUESTION, chart.answer, chart.versus)
    rank = int(np.abs(attribution.evidence).argmax())
    for row, evidence in ((rank, attribution.evidence_maps[rank]), ("total", attribution.evidence_maps.sum(0))):
        click_and_wait(page, f"[data-evidence-row='{row}']")
        expect(page.locator("#overlay")).to_be_visible()
        expect(page.locator(".evidence-title")).to_contain_text(f"photo {mutan.format_signed(evidence.sum())}")
        expected = mutan.Heatmap.from_evidence(evidence).render_overlay()
        assert np.abs(np.int16(read_image(page, "#overlay")) - np.int16(expected)).max() <= 2
    click_and_wait(page, "[data-evidence-row=total]")
    expect(page.locator("#overlay")).to_be_hidden()


def test_rank_switches_change_the_answer_and_reset_for_a_new_photo(page, vqa, cat):
    click_and_wait(page, "[data-evidence-row='3']")
    click_and_wait(page, "[data-only-rank]")
    page.get_by_label("Rank 0 on").press("Space")
    wait_until_idle(page)
    expect(page.get_by_label("Rank 0 on")).to_be_focused()
    answer = vqa.ask(cat, EXAMPLE_QUESTION, ranks=[0, 3])
    versus = page.locator("[data-slot=versus]").first.text_content()
    expect(page.locator("#answer")).to_have_text(answer.text)
    assert read_bars(page)[-1].sum() == pytest.approx(answer.explain(answer.text, versus).score, abs=1e-3)
    expect(page.locator(".disabled .value")).to_have_text(["off"] * (vqa.rank - 2))
    expect(page.locator("#confidence")).to_contain_text(page.locator(".best-answer small").text_content())

    page.locator(".answer-card").get_by_role("button", name="All on").click()
    expect(page.locator("#confidence")).to_contain_text("chance it is correct")
    click_and_wait(page, "[data-action=disable-all-ranks]")
    expect(page.locator(".chart-card .summary")).to_contain_text("only the bias")
    click_and_wait(page, "[data-example='coffee.jpg']")
    expect(page.locator("[data-rank-switch]:checked")).to_have_count(vqa.rank)


def test_pinned_chart_stands_beside_the_current_one_on_the_same_scale(page, vqa):
    pinned_bars = read_bars(page)
    page.get_by_role("button", name="Pin to compare").click()
    click_and_wait(page, "[data-example='coffee.jpg']")  # keeps the question
    expect(page.locator(".question-text")).to_have_text([EXAMPLE_QUESTION] * 2)
    ask_question(page, QUESTION)
    expect(page.locator(".prediction strong")).to_have_text([vqa.ask(COFFEE, QUESTION).text, "cat"])
    assert (read_bars(page, ".pinned .bar") == pinned_bars).all()

    current_box, pinned_box = (total.bounding_box() for total in page.locator(".chart-card .total").all())
    assert pinned_box["x"] > current_box["x"] + current_box["width"]
    assert pinned_box["y"] == pytest.approx(current_box["y"], abs=20)
    script = """bars => bars.map(bar => {
        const [prior, positive, negative] = [...bar.children].map(part => part.getBoundingClientRect().width);
        return [prior, positive - negative];
    })"""
    widths, values = (
        np.array(page.locator(".chart-card .bar").evaluate_all(script)),
        read_bars(page, ".chart-card .bar"),
    )
    values[:, 0] = abs(values[:, 0])
    assert widths == pytest.approx(values * widths.max() / values.max(), abs=1)
    page.get_by_role("button", name="Unpin").click()
    expect(page.locator(".chart-card")).to_have_count(1)
