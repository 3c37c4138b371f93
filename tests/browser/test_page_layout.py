"""The layout on a phone, and axe-core's accessibility rules."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.page import ask_question, click_and_wait, open_all_panels, open_page
from tests.support.paths import CAT
from tests.support.server import serve_app

# Text that extends beyond the screen or is clipped by an ancestor, unless an ancestor scrolls to it.
FIND_CLIPPED_TEXT_SCRIPT = """() => [...document.querySelectorAll(".mutan *")].filter((element) => {
    if (element.children.length || !element.textContent.trim() || !element.checkVisibility()) return false;
    const range = document.createRange();
    range.selectNodeContents(element);
    const { right } = range.getBoundingClientRect();
    for (let ancestor = element; ancestor; ancestor = ancestor.parentElement) {
        const { overflowX } = getComputedStyle(ancestor);
        if (overflowX === "auto" && ancestor.closest(".mutan")) return false;
        if (overflowX !== "visible" && right > ancestor.getBoundingClientRect().right + 1) return true;
    }
    return right > innerWidth;
}).map((element) => element.textContent)"""


@pytest.mark.parametrize(("width", "theme"), [(360, "dark"), (390, "light")])
def test_phone_with_every_panel_open_is_readable_and_accessible(browser, url, width, theme):
    with open_page(browser, url, viewport={"width": width, "height": 844}, color_scheme=theme, has_touch=True) as page:
        expect(page.locator("body.dark")).to_have_count(int(theme == "dark"))
        ask_question(page, "Is it a cat or a dog?")
        for selector in (".question-text", "#answer", ".chart-card .total"):
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
        boxes = [item.bounding_box() for item in page.locator(".top-answers li").all()]
        assert len({(box["y"], box["height"]) for box in boxes}) == 1

        page.locator(".total .row").tap()
        for selector in ("#overlay", ".evidence-title", ".total"):
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
        click_and_wait(page, "[data-rank-switch] >> nth=-1")
        page.get_by_role("button", name="Pin to compare").tap()
        open_all_panels(page)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(FIND_CLIPPED_TEXT_SCRIPT) == []
        page.locator(".heatmap td").last.scroll_into_view_if_needed()
        expect(page.locator(".heatmap tbody th").last).to_be_in_viewport(ratio=0.99)

        violations = Axe().run(page).response["violations"]
        serious = [item for item in violations if item["impact"] in ("serious", "critical")]
        assert [(item["id"], node["html"]) for item in serious for node in item["nodes"]] == []


def test_sixteen_examples_are_all_visible_on_a_phone(browser, vqa, tmp_path):
    (directory := tmp_path / "examples").mkdir()
    for index in range(16):
        shutil.copy(CAT, directory / f"{index}.jpg")
    with (
        serve_app(vqa, tmp_path, directory) as url,
        open_page(browser, url, viewport={"width": 360, "height": 740}) as page,
    ):
        expect(page.locator("[data-example]")).to_have_count(16)
        for button in page.locator("[data-example]").all():
            expect(button).to_be_in_viewport(ratio=0.99)
