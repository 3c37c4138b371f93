import os
import shutil

from playwright.sync_api import expect

import mutan
from demo.inference_service import InferenceService
from tests.support.images import COLOR_FILES, PHOTO, compute_mean_difference
from tests.support.page import (
    ask_question,
    choose_file,
    compute_bars,
    open_all_panels,
    open_page,
    read_bars,
    read_image,
    read_preview,
    wait_until_idle,
)
from tests.support.paths import COFFEE
from tests.support.server import serve_app
from tests.support.server_client import list_files

QUESTION = "What is in the cup?"
EXAMPLE_QUESTION = "What animal is this?"


def test_follow_up_reuses_the_features_and_is_added_to_the_history(page, vqa, cat, monkeypatch):
    monkeypatch.setattr(vqa, "backbone", None)
    page.get_by_role("button", name="Is there a giraffe?").click()
    expected = [question + vqa.ask(cat, question).text for question in ("Is there a giraffe?", EXAMPLE_QUESTION)]
    expect(page.locator("#history li")).to_have_text(expected)
    page.locator("#history button").last.click()
    expect(page.locator("#history .current")).to_have_text(expected[1])


def test_expired_image_is_uploaded_again_after_its_file_was_moved(
    page, vqa, gradio_temp_directory, tmp_path, monkeypatch
):
    initial_files = list_files(gradio_temp_directory)
    page.set_input_files("#file", path := shutil.copy(COFFEE, tmp_path))
    read_preview(page)
    assert list_files(gradio_temp_directory) == initial_files  # the upload is deleted once it has been read
    os.rename(path, tmp_path / "moved.jpg")
    get_cached, misses = InferenceService.get_cached, [None] * 3
    monkeypatch.setattr(InferenceService, "get_cached", lambda *args: misses.pop() if misses else get_cached(*args))
    with page.expect_request("**/upload"):
        ask_question(page, QUESTION)
    expect(page.locator("#answer")).to_have_text(vqa.ask(COFFEE, QUESTION).text)


def test_paste_and_camera_supply_an_image(page):
    paste_script = """bytes => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
        document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    page.evaluate(paste_script, list(COLOR_FILES["palette"]))
    assert compute_mean_difference(read_preview(page), PHOTO) < 6
    page.get_by_role("button", name="Camera").click()
    expect(page.locator("video")).to_have_css("transform", "none")
    with page.expect_response("**/upload"):
        page.get_by_role("button", name="Take photo").click()
    frame = read_preview(page).convert("RGB")
    left, right = (frame.crop((x, 0, x + frame.width // 3, frame.height // 8)) for x in (0, 2 * frame.width // 3))
    assert left.entropy() > right.entropy()  # not mirrored: Chromium's fake camera draws a clock at the top left


def test_question_is_escaped(page):
    question = "Is <b>this</b> a <img src=x> cat ${2*3} {{a}}?"
    ask_question(page, question)
    expect(page.locator(".question-text")).to_have_text(question)
    expect(page.locator("#history span").first).to_have_text(question)
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_panels_start_closed_and_match_the_library(page, vqa, cat):
    expect(page.locator(".mutan details[open]")).to_have_count(0)
    open_all_panels(page)
    page.get_by_placeholder("the runner-up").fill("Pizza")
    page.keyboard.press("Tab")
    answer = vqa.ask(cat, EXAMPLE_QUESTION)
    expect(page.locator("[data-fragment=pair] .odds")).to_contain_text("“pizza”")
    assert read_bars(page, "[data-fragment=pair] .bar") == compute_bars(
        vqa, cat, EXAMPLE_QUESTION, answer.text, "pizza"
    )
    expect(page.locator("#answers option")).to_have_count(len(vqa.answers))
    map_count = len(answer.attention_by_glimpse) + len(answer.attention_by_rank)
    expect(page.locator(".attention-maps button")).to_have_count(map_count)
    expect(page.locator(".word-effects li")).to_contain_text(["what", "animal", "is", "this"])
    expect(page.locator("[data-field=share] tbody tr")).to_contain_text(
        [profile.favours[0] for profile in vqa.rank_profiles]
    )
    captions = [caption.text for caption in vqa.rank_captions]
    expect(page.locator(".chart-card .caption")).to_contain_text(captions)
    expect(page.locator("[data-field=share] tbody th")).to_contain_text(captions[: len(vqa.rank_profiles)])

    page.locator(".attention-maps button").last.click()
    expect(page.locator("#map-dialog .color-scale")).to_be_visible()
    assert page.locator("#map-dialog .photo").bounding_box()["width"] > 600
    expected_overlay = mutan.Heatmap.from_attention(answer.attention_by_rank[-1]).render_overlay()
    assert read_image(page, "#map-dialog .overlay").tobytes() == expected_overlay.tobytes()


def test_comparison_box_accepts_typed_forms_and_refuses_a_repeated_answer(page):
    page.get_by_text("Why this and not that").click()
    cases = {"two": "“2”", "a dog": "“dog”", "don’t know": "“don't know”", "The cat": "two different answers"}
    for text, expected in cases.items():
        page.get_by_placeholder("the runner-up").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("[data-fragment=pair]")).to_contain_text(expected)


def test_examples_with_unusual_file_names_are_answered(browser, vqa, tmp_path):
    (directory := tmp_path / "examples").mkdir()
    for name in (b"a.jpg", b"caf\xe9.jpg", b"${x} {{y}} `<b>&#.jpg"):
        shutil.copy(COFFEE, directory / os.fsdecode(name))
    PHOTO.resize((1600, 1)).save(directory / "strip.png")
    with serve_app(vqa, tmp_path, directory) as url, open_page(browser, url) as page:
        expect(page.locator("[data-example]")).to_have_count(4)
        for button in page.locator("[data-example]").all():
            button.click()
            wait_until_idle(page)
            page.get_by_text("Copy link").click()
            page.goto(page.evaluate("navigator.clipboard.readText()"))
            expect(page.locator("#answer")).to_be_visible()
            expect(button).to_have_attribute("aria-pressed", "true")


def test_page_and_api_docs_work_behind_a_sub_path_proxy(browser, vqa, tmp_path):
    with serve_app(vqa, tmp_path, root_path="/demos/vqa") as url, browser.new_context() as context:

        def strip_prefix(route):
            _, prefix, path = route.request.url.partition("/demos/vqa")
            if prefix:
                route.fulfill(response=route.fetch(url=url + path.lstrip("/")))
            else:
                route.fulfill(status=404)

        context.route("**/*", strip_prefix)
        page = context.new_page()
        page.goto(f"{url}demos/vqa/")
        expect(page.locator("#answer")).to_be_visible()
        choose_file(page, COFFEE.read_bytes())
        ask_question(page, QUESTION)
        expect(page.locator("#answer")).to_have_text(vqa.ask(COFFEE, QUESTION).text)
        page.get_by_role("link", name="Use via API").click()
        expect(page.locator("[data-language=python]")).to_contain_text(f'Client("{url}demos/vqa/")')
        context.unroute_all(behavior="ignoreErrors")
