from playwright.sync_api import expect

from tests.support.page import ask_question, read_bars


def test_correction_missing_object_and_advice_are_shown_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("[data-example='cat.jpg']").click()
    ask_question(page, "what colr is the bus")
    expect(page.get_by_text("Answered: what color is the bus")).to_be_visible()
    expect(page.locator(".notice")).to_contain_text("sees no bus")
    expect(page.locator("#confidence")).to_have_text("Unsure")
    ask_question(page, "Is it safe to eat?")
    expect(page.locator(".notice")).to_contain_text("Do not rely")
    expect(page.locator(".answer-card")).not_to_contain_text("chance it is correct")


def test_each_part_is_answered_or_declined_and_can_be_selected(page):
    page.locator("[data-example='cat.jpg']").click()
    ask_question(page, "What animal is this?")
    expected_bars = read_bars(page)
    ask_question(page, "Is he Muslim? Is it a cat? What animal is this?")
    expect(page.locator(".question-part").first).to_contain_text("does not guess")
    expect(page.locator(".prediction strong")).to_have_text(["yes", "cat"])
    expect(page.locator("#history b").first).to_have_text("(declined); yes; cat")
    page.get_by_label("Details of question 3").click()
    expect(page.locator("#answer")).to_have_text("cat")
    expect(page.get_by_label("Details of question 3")).to_be_focused()
    assert (read_bars(page) == expected_bars).all()
