"""Each failure gets a message that names its cause."""

from playwright.sync_api import expect

from tests.support.page import ask_question, choose_file, download_file, expect_error, open_page, submit_question
from tests.support.paths import COFFEE
from tests.support.server import serve_app

QUESTION = "What is in the cup?"


def test_invalid_question_and_missing_image(page):
    ask_question(page, "  ")
    expect_error(page, "Type a question")
    expect(page.locator("#answer")).to_have_count(0)  # an earlier answer would be read as this question's
    ask_question(page, "why " * 20_000)
    expect_error(page, "This request is too large")
    page.get_by_label("Remove the photo").click()
    ask_question(page, QUESTION)
    expect_error(page, "Add a photo first")


def test_proxy_errors_are_named_and_the_upload_can_be_retried(page, vqa):
    handlers = {
        "too large for a proxy": lambda route: route.fulfill(status=413, body="<h1>Request Entity Too Large</h1>"),
        "HTTP 502": lambda route: route.fulfill(status=502),
        "such as a login page": lambda route: route.fulfill(body="<h1>Sign in</h1>"),
        "cannot be reached": lambda route: route.abort(),
    }
    for message, handler in handlers.items():
        with page.route("**/upload", handler):
            choose_file(page, COFFEE.read_bytes())
            expect_error(page, message)
    expect(page.locator("#answer")).to_have_text("cat")
    page.get_by_role("button", name="Try again").click()
    ask_question(page, QUESTION)
    expect(page.locator("#answer")).to_have_text(vqa.ask(COFFEE, QUESTION).text)
    expect(page.locator("#preview")).to_be_visible()


def test_failed_request_keeps_the_result_and_the_next_click_retries(page):
    page.set_viewport_size({"width": 390, "height": 700})
    controls = [
        ("chart", "[data-rank-switch='1']", ".term.disabled"),
        ("answer", "[data-comparison-answer] >> nth=-1", "li:last-child > [data-comparison-answer][aria-pressed=true]"),
        ("chart", ".total .row", ".evidence-title"),
    ]
    for scope, selector, expected_selector in controls:
        expected_text = page.locator(".chart-card").text_content()
        with page.route("**/run/*", lambda route: route.abort()):
            page.locator(selector).click()
            expect_error(page, "cannot be reached", scope)
        assert page.locator(".chart-card").text_content() == expected_text
        page.locator(selector).click()
        expect(page.locator(expected_selector)).to_be_visible()
        expect(page.locator(".error")).to_have_count(0)

    with page.route("**/run/*", lambda route: route.abort()):
        page.get_by_text("Which words mattered").click()
        expect_error(page, "cannot be reached", "words")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".word-effects")).to_be_visible()
    for button_name in ("Save as picture", "Save as HTML"):
        with page.route("**/run/*", lambda route: route.fulfill(status=502)):
            page.get_by_role("button", name=button_name).click()
            expect_error(page, "HTTP 502", "share")
        assert download_file(page, button_name).stat().st_size > 10_000


def test_hung_request_times_out(page):
    page.clock.install()
    page.route("**/render_results", lambda route: None)
    with page.expect_request("**/render_results"):
        submit_question(page, QUESTION)
    page.clock.fast_forward(31_000)
    expect_error(page, "timed out")


def test_expired_login(browser, login_url):
    with browser.new_context() as context:
        context.request.post(f"{login_url}login", form={"username": "class", "password": "a:b c"})
        page = context.new_page()
        page.goto(login_url)
        expect(page.locator("#answer")).to_be_visible()
        context.clear_cookies()
        ask_question(page, QUESTION)
        expect_error(page, "login has expired")
        with page.expect_response("**/upload"):
            choose_file(page, COFFEE.read_bytes())
        expect_error(page, "login has expired")


def test_unusable_upload_directory(browser, vqa, tmp_path):
    (tmp_path / "file").touch()
    with serve_app(vqa, tmp_path / "file") as url, open_page(browser, url) as page:
        choose_file(page, COFFEE.read_bytes())
        expect_error(page, "cannot write to its upload directory: Not a directory")
