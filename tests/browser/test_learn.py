"""The "Learn the paper" figure and the tour."""

import numpy as np
import pytest
import torch
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import mutan
from mutan import fusion
from tests.support.page import ask_question, click_and_wait, open_page, wait_until_idle

FUSION_CLASSES = {
    "Full bilinear": lambda *sizes: fusion.BilinearFusion(*sizes, max_parameters=10**10),
    "Tucker": fusion.TuckerFusion,
    "MLB": fusion.MlbFusion,
    "MCB": fusion.McbFusion,
    "MUTAN": fusion.MutanFusion,
}
FIND_UNMATCHED_SYMBOLS_SCRIPT = """() => [...document.querySelectorAll("button[data-symbol]")]
    .filter((button) => button.checkVisibility())
    .filter((button) => {
        if (button.ariaPressed !== "true") button.click();
        return ![...document.querySelectorAll(".learn .selected:not(button)")].some((part) => part.checkVisibility());
    })
    .map((button) => button.dataset.symbol)"""


def format_weight_count(create_fusion, **options):
    with torch.device("meta"):
        layer = create_fusion(2400, 2048, 2000, **options)
    return f"{sum(weight.numel() for weight in layer.parameters() if weight.ndim > 1):,}"


def read_strip(locator):
    """Return the heights of a strip's bars, relative to the largest."""
    heights = [
        -float(bar.split("v")[1].split("h")[0]) for bar in locator.locator(".bars").get_attribute("d").split("M")[1:]
    ]
    return np.array(heights) / np.abs(heights).max()


def assert_strip_shows(locator, vector):
    heights = read_strip(locator)
    values = vector[: len(heights)].numpy()
    assert heights == pytest.approx(values / np.abs(values).max(), abs=0.01)


def list_serious_violations(page, selector):
    violations = Axe().run(page, selector).response["violations"]
    serious = [item for item in violations if item["impact"] in ("serious", "critical")]
    return [(item["id"], node["html"]) for item in serious for node in item["nodes"]]


def test_figure_follows_the_question_the_switch_and_the_sliders(page, vqa, cat):
    page.locator("[data-example='cat.jpg']").click()
    ask_question(page, "What color is <b>it</b>?")
    click_and_wait(page, "[data-tour=learn]")
    expect(page.locator(".source q")).to_contain_text("What color is")
    expect(page.locator(".source q *")).to_have_count(0)

    page.get_by_role("button", name=(question := "How many people are there?")).last.click()
    expect(page.locator(".source q")).to_have_text(question)
    trace, rows = vqa.trace(cat, question), mutan.build_chart(vqa.ask(cat, question)).rows
    assert_strip_shows(page.locator("[data-strip=qTilde]"), trace.q_tilde)
    assert_strip_shows(page.locator("[data-strip=vTilde]"), trace.v_tilde)
    assert_strip_shows(page.locator(".rank-sum"), (trace.q_side * trace.v_side).sum(0))
    bars = page.locator("[data-figure=ranks] .rank-row:not(.rank-sum) > b")
    expect(bars).to_have_text([mutan.format_signed(row.difference) for row in rows[: len(trace.m)]])
    click_and_wait(page, "[data-rank-switch='0']")
    expect(bars.first).to_have_text("+0.00")

    count = page.locator("[data-text=parameterCount]")
    for name, create_fusion in FUSION_CLASSES.items():
        page.get_by_role("button", name=name, exact=True).click()
        expect(count).to_have_text(format_weight_count(create_fusion))
        assert page.evaluate(FIND_UNMATCHED_SYMBOLS_SCRIPT) == []
    page.get_by_role("slider", name="Core size").press("ArrowRight")
    page.get_by_role("slider", name="Ranks").first.fill("2")
    expect(count).to_have_text(format_weight_count(fusion.MutanFusion, core=(380, 380, 380), rank=2))
    expect(page.locator(".slices small")).to_have_text(["slice 7", "rank 0", "rank 1"])

    (symbol := page.locator(".equation [data-symbol=Wq]").first).press("Enter")
    expect(page.locator(".factors .selected")).to_contain_text("question in")
    expect(page.locator("[data-definition=Wq]")).to_be_in_viewport()
    page.locator("[data-definition=Wq] button").press("Enter")
    expect(symbol).to_be_focused()
    expect(page.locator(".learn .selected")).to_have_count(0)

    page.get_by_label("Remove the photo").click()
    expect(page.locator(".learn .no-values")).to_be_visible()


def test_tour_on_a_phone_defines_its_terms_and_opens_the_figure(browser, url):
    with open_page(browser, url, viewport={"width": 360, "height": 740}, has_touch=True, color_scheme="dark") as page:
        tour, start_button = page.get_by_role("dialog", name="Tour"), page.locator("[data-start-tour]")
        expect(tour).to_be_hidden()
        start_button.press("Enter")
        expect(tour.get_by_role("button", name="Next")).to_be_focused()
        page.keyboard.press("Escape")
        expect(tour).to_be_hidden()
        expect(start_button).to_be_focused()

        start_button.tap()
        expect(tour).to_be_visible()
        assert list_serious_violations(page, ".tour") == []
        defined_terms = []
        for step in range(1, 6):
            expect(tour.locator("small")).to_have_text(f"{step} of 5")
            expect(tour).to_be_in_viewport(ratio=0.99)
            expect(page.locator(".tour-target")).to_be_in_viewport()
            defined_terms += tour.locator("b:visible").all_inner_texts()
            tour.locator(".primary").tap()
        assert defined_terms == ["glimpse", "rank"]

        expect(page.locator(".learn .steps")).to_be_visible()
        wait_until_idle(page)
        page.locator(".equation [data-symbol=Tc]").first.tap()
        assert list_serious_violations(page, ".learn-columns, .definition") == []
        for name in FUSION_CLASSES:
            page.get_by_role("button", name=name, exact=True).tap()
            assert page.evaluate("document.documentElement.scrollWidth") == 360
