"""Dragging, pasting and dropping, and the selection of a part of the photo by mouse, touch and keyboard."""

from urllib.parse import parse_qs, urlparse

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.images import encode_image
from tests.support.page import ask_question, choose_file, drag_on_photo, expect_error, open_page, wait_until_idle
from tests.support.paths import CAT, COFFEE

TRANSFER_SCRIPT = """([type, texts, hasFile]) => {
    const transfer = new DataTransfer();
    for (const [format, text] of Object.entries(texts)) transfer.setData(format, text);
    if (hasFile) transfer.items.add(new File(["picture"], "image.png", { type: "image/png" }));
    const options = { clipboardData: transfer, dataTransfer: transfer, bubbles: true, cancelable: true };
    const event = type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options);
    return !document.querySelector("#question").dispatchEvent(event);
}"""


def read_linked_box(page):
    wait_until_idle(page)
    page.locator("[data-action=copy-link]").click()
    [box] = parse_qs(urlparse(page.evaluate("navigator.clipboard.readText()")).query)["box"]
    return [float(value) for value in box.split(",")]


def test_accidental_drag_paste_and_drop_keep_the_photo(page, url):
    ask_question(page, "Is it a cat or a dog?")
    page.get_by_label("Where it looked").check()
    requests = []
    page.on("request", lambda request: request.method == "POST" and requests.append(request.url))
    drag_on_photo(page, (0.5, 0.5), (0.56, 0.52))
    page.get_by_alt_text("Example: coffee").drag_to(page.locator("#frame"))
    is_prevented = page.evaluate(TRANSFER_SCRIPT, ["paste", {"text/plain": "Is it asleep?"}, True])
    assert not is_prevented  # so the browser inserts the text
    assert page.evaluate(TRANSFER_SCRIPT, ["drop", {"text/uri-list": f"{url}page/example.jpg"}, False])
    expect_error(page, "a link or text, not a photo")
    expect(page.locator("#history li")).to_have_count(2)
    assert requests == []
    with page.expect_request("**/upload"):  # a file manager adds the file's name as text
        page.evaluate(TRANSFER_SCRIPT, ["paste", {"text/plain": "image.png"}, True])


def test_dragged_box_is_answered_alone(page):
    composite = Image.new("RGB", (800, 300))
    for left, path in ((0, CAT), (400, COFFEE)):
        composite.paste(Image.open(path).resize((400, 300)), (left, 0))
    choose_file(page, encode_image(composite, "JPEG"))
    ask_question(page, "Is there a cat?")
    whole_answer = page.locator("#answer").text_content()
    for start, end, expected in (((0.02, 0.05), (0.48, 1.2), "yes"), ((0.98, 0.95), (0.52, 0.05), "no")):
        drag_on_photo(page, start, end)
        expect(page.locator("#answer")).to_have_text(expected)
    photo_box, region_box = (page.locator(selector).bounding_box() for selector in ("#preview", "#frame .region"))
    assert region_box["x"] == pytest.approx(photo_box["x"] + 0.52 * photo_box["width"], abs=2)
    expect(page.locator("#history b")).to_have_text(["no", "yes", whole_answer])
    page.get_by_role("button", name="Whole photo", exact=True).click()
    expect(page.locator("#history .current")).to_have_text(f"Is there a cat?{whole_answer}")


def test_box_is_selected_by_keyboard_and_by_touch(browser, url):
    with open_page(browser, url, has_touch=True, viewport={"width": 390, "height": 844}) as page:
        page.get_by_role("button", name="Select a part").press("Enter")
        for key in ("ArrowLeft", "Shift+ArrowDown", "Enter"):
            page.keyboard.press(key)
        assert read_linked_box(page) == [0.2, 0.25, 0.7, 0.8]

        page.get_by_role("button", name="Whole photo", exact=True).tap()
        page.get_by_role("button", name="Select a part").tap()
        page.locator("#preview").scroll_into_view_if_needed()
        wait_until_idle(page)
        box, session = page.locator("#preview").bounding_box(), page.context.new_cdp_session(page)
        for event_type, fractions in (("touchStart", [0.1]), ("touchMove", [0.6]), ("touchEnd", [])):
            points = [{"x": box["x"] + f * box["width"], "y": box["y"] + f * box["height"]} for f in fractions]
            session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
        expect(page.locator("#frame .cropped")).to_be_visible()
        assert read_linked_box(page) == pytest.approx([0.1, 0.1, 0.6, 0.6], abs=0.01)
