"""Playwright actions and assertions on the page."""

import base64
import contextlib
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect


@contextlib.contextmanager
def open_page(browser, url, **context_options):
    """Yield the page once its first example is answered. Fail on a script error or a request to another site."""
    permissions = ["camera", "clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions, reduced_motion="reduce", **context_options) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith((url, "data:", "blob:")) or problems.append(r.url))
        page.goto(url)
        expect(page.locator("#answer")).to_be_visible()
        yield page
    assert problems == []


def choose_file(page, content):
    page.locator("#file").set_input_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": content})


def submit_question(page, question):
    page.get_by_label("Question", exact=True).fill(question)
    page.get_by_label("Question", exact=True).press("Enter")


def ask_question(page, question):
    submit_question(page, question)
    wait_until_idle(page)


def wait_until_idle(page):
    expect(page.locator(".mutan[aria-busy]")).to_have_count(0)


def click_and_wait(page, selector):
    page.locator(selector).click()
    wait_until_idle(page)


def open_all_panels(page):
    for summary in page.locator(".mutan > details > summary").all():
        summary.click()
    expect(page.locator(".word-effects")).to_be_visible()
    wait_until_idle(page)


def read_bars(page, selector="[data-fragment=bars] .bar"):
    """Return the question's part and the photo's part of each bar: the ranks, the bias, then the total."""
    script = "bars => bars.map(({style}) => ['--prior', '--evidence'].map(name => +style.getPropertyValue(name)))"
    return np.array(page.locator(selector).evaluate_all(script))


def compute_bars(vqa, photo, question, answer, versus=None):
    """Return the expected value of `read_bars` with all ranks on, from two separate calls of `ask`."""
    explanations = (vqa.ask(source, question).explain(answer, versus) for source in (vqa.blank, photo))
    prior, total = (np.array([*item.ranks, item.bias, item.score]) for item in explanations)
    return pytest.approx(np.column_stack([prior, total - prior]), abs=2e-3)


def read_image(page, selector):
    return Image.open(io.BytesIO(base64.b64decode(page.get_attribute(selector, "src").split(",")[1])))


def read_preview(page):
    expect(page.locator("#message")).to_contain_text("Now ask")
    return read_image(page, "#preview")


def download_file(page, button_name):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    return download.value.path()


def drag_on_photo(page, start, end):
    """Drag with the mouse between two points, given as fractions of the photo."""
    box = page.locator("#preview").bounding_box()
    for (x, y), button_action in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        button_action()
    wait_until_idle(page)


def expect_error(page, message, scope="input"):
    error = page.locator(f"[data-error-scope={scope}] .error")
    expect(error).to_contain_text(message)
    expect(error).to_be_in_viewport()
