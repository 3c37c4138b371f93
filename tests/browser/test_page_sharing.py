"""Links, the saved picture and the saved page."""

import base64
import io
import re
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from tests.support.images import compute_mean_difference, encode_image
from tests.support.page import (
    ask_question,
    choose_file,
    click_and_wait,
    download_file,
    drag_on_photo,
    expect_error,
    read_bars,
)
from tests.support.paths import CAT, COFFEE

RESULT_TEXTS = (
    ".question-text, .prediction strong, .confidence, .notice, .top-answers li, .chart-header h2, .chart .row"
)
# Keeps the SVG document from which the picture is rasterized.
RECORD_SVG_SCRIPT = """() => {
    const { drawImage } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.drawImage = function (image, ...rest) {
        window.drawnSvg = new DOMParser().parseFromString(decodeURIComponent(image.src.split(",")[1]), "image/svg+xml");
        drawImage.call(this, image, ...rest);
    };
}"""


def read_result_texts(page):
    return [" ".join(text.split()) for text in page.locator(RESULT_TEXTS).all_text_contents()]


def test_link_restores_the_comparison_the_ranks_and_the_box(page):
    drag_on_photo(page, (0.1, 0.1), (0.8, 0.9))
    click_and_wait(page, "[data-comparison-answer] >> nth=-1")
    click_and_wait(page, "[data-rank-switch='1']")
    expected = read_result_texts(page)
    page.get_by_text("Copy link").click()
    page.goto(page.evaluate("navigator.clipboard.readText()"))
    expect(page.locator("#answer")).to_be_visible()
    assert read_result_texts(page) == expected


def test_invalid_link_values_are_reported_and_ignored(page, url, vqa):
    page.goto(f"{url}?example=cat&q=What+animal+is+this&ranks=0,3")
    expect(page.locator(".term.disabled")).to_have_count(vqa.rank - 2)
    page.goto(f"{url}?ranks=abc&box=1,2&vs=no+such+answer")
    expect_error(page, "All ranks are on. The box in this link is not inside the photo")
    expect(page.locator(".chart-card .notice")).to_contain_text("“no such answer” is not one of")
    expect(page.locator("[data-rank-switch]:checked")).to_have_count(vqa.rank)


def test_saved_picture_says_what_the_page_says(page):
    ask_question(
        page, "What color is the bus that stands in front of the old café near the main station of Zürich <b>?"
    )
    click_and_wait(page, "[data-rank-switch='0']")
    expected = read_result_texts(page)
    assert "off" in " ".join(expected) and "sees no bus" in " ".join(expected)
    page.evaluate(RECORD_SVG_SCRIPT)
    picture = Image.open(download_file(page, "Save as picture")).convert("RGB")
    script = "selector => [...drawnSvg.querySelectorAll(selector)].map(element => element.textContent)"
    assert [" ".join(text.split()) for text in page.evaluate(script, RESULT_TEXTS)] == expected
    assert page.evaluate(script, "figure > small") == ["Photo: Stéfan van der Walt, CC0"]

    rows, columns = np.nonzero(np.ptp(np.asarray(picture)[100:, :820], axis=2) > 40)  # the coloured pixels at the left
    photo = picture.crop(np.array([columns.min(), 100 + rows.min(), columns.max(), 100 + rows.max()]).tolist())
    assert compute_mean_difference(photo, Image.open(CAT)) < 8


def test_saved_page_has_no_metadata_and_switches_ranks_offline(page, vqa, tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Artist] = "Private Name"
    choose_file(page, encode_image(Image.open(COFFEE), "JPEG", exif=exif, comment="Private Name"))
    ask_question(page, "What is in the cup </script>?")
    click_and_wait(page, "[data-rank-switch='0']")
    path = shutil.copy(download_file(page, "Save as HTML"), tmp_path / "saved.html")
    html = path.read_text()
    [jpeg] = map(base64.b64decode, re.findall(r"data:image/jpeg;base64,([^\"]+)", html))
    assert b"Private" not in jpeg and not Image.open(io.BytesIO(jpeg)).getexif() and "photo.jpg" not in html

    saved_page, requests = page.context.new_page(), []
    saved_page.on("request", lambda request: request.url.startswith("http") and requests.append(request.url))
    saved_page.goto(path.as_uri())
    largest_ranks = np.argsort(-read_bars(page)[: vqa.rank].sum(1))[:4]
    for selector in [*(f"[data-rank-switch='{rank}']" for rank in largest_ranks), ".prediction button"]:
        for each_page in (page, saved_page):
            click_and_wait(each_page, selector)
        assert read_bars(saved_page, ".bar") == pytest.approx(read_bars(page), abs=2e-3)
        for text_selector in (".prediction strong", ".chart-header h2", ".top-answers span", ".disabled .caption"):
            expect(saved_page.locator(text_selector)).to_have_text(page.locator(text_selector).all_text_contents())
    expect(saved_page.locator(".confidence")).to_have_text(page.locator("#confidence").text_content())
    assert requests == []
