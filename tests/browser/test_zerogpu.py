import base64
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from gradio_client import Client
from playwright.sync_api import expect

from demo.zerogpu import GPU_TIMEOUT_SECONDS, MAX_CONCURRENT_CALLS
from tests.support.page import ask_question, choose_file, open_page, wait_until_idle
from tests.support.paths import CAT
from tests.support.server_client import post_ask, to_data_url, wait_until
from tests.support.zerogpu import Scheduler, serve_on_zerogpu

QUESTION = "What animal is this?"
TOKEN = f"header.{base64.urlsafe_b64encode(json.dumps({'user': 'visitor'}).encode()).decode()}.signature"
# The Hub's page around a Space, as far as Gradio's client relies on it.
HUB_PAGE = """<iframe src="https://demo.hf.space/" width="1200" height="900"></iframe><script>
addEventListener("message", ({ data, source, ports }) => {
  if (data === "supports-zerogpu-headers") source.postMessage(data, "*");
  if (data === "zerogpu-headers") ports[0].postMessage({ "X-IP-Token": "TOKEN" });
});</script>""".replace("TOKEN", TOKEN)
padding_lengths = itertools.count(1)


def create_uncached_image():
    return CAT.read_bytes() + bytes(next(padding_lengths))


@pytest.fixture(scope="module")
def scheduler():
    with Scheduler() as scheduler:
        yield scheduler
        scheduler.shutdown()


@pytest.fixture(scope="module")
def app(scheduler, tmp_path_factory):
    with serve_on_zerogpu(scheduler, tmp_path_factory.mktemp("zerogpu")) as app:
        yield app


@pytest.fixture(scope="module")
def page(browser, app):
    with open_page(browser, app.url) as page:
        yield page


@pytest.fixture(scope="module")
def ask_api(app):
    client = Client(app.url, headers={"X-IP-Token": TOKEN}, verbose=False, analytics_enabled=False)
    return lambda: client.predict(to_data_url(create_uncached_image()), QUESTION, api_name="/ask")["answer"]


@pytest.fixture(autouse=True)
def reset_state(scheduler, app, page):
    scheduler.mode, scheduler.requests, scheduler.stall_ended = "grant", [], threading.Event()
    app.set_gpu_timeout(120)  # so that no outcome depends on the speed of the machine
    app.pop_encoding_processes()
    yield
    scheduler.stall_ended.set()


def ask_on_page(page):
    choose_file(page, create_uncached_image())
    ask_question(page, QUESTION)
    return page.locator("#answer").text_content()


def test_examples_and_unqueued_calls_request_no_gpu(scheduler, app, page):
    for button in page.locator("[data-example]").all():
        button.click()
        wait_until_idle(page)
        expect(page.locator("#answer")).to_be_visible()
    assert post_ask(app.url, to_data_url(create_uncached_image()), QUESTION)["data"][0]["answer"] == "cat"
    assert scheduler.requests == []


def test_granted_call_runs_in_a_worker(scheduler, app, page, ask_api):
    assert [ask_on_page(page), ask_api()] == ["cat", "cat"]
    assert app.pop_encoding_processes() == ["worker", "worker"]
    assert scheduler.requests[1]["token"] == TOKEN
    assert all(3 <= int(request["durationSeconds"]) <= 5 for request in scheduler.requests)


@pytest.mark.parametrize("mode", ["quota", "no GPU", "error"])
def test_refused_call_falls_back_to_the_cpu(scheduler, app, page, ask_api, mode):
    scheduler.mode = mode
    assert [ask_on_page(page), ask_api()] == ["cat", "cat"]
    assert app.pop_encoding_processes() == ["server", "server"] and len(scheduler.requests) == 2


def test_page_in_the_hub_iframe_sends_the_visitors_token(browser, scheduler, app):
    def serve_from_loopback(route):  # no request leaves the machine
        if route.request.url.startswith("https://demo.hf.space/"):
            loopback_url = route.request.url.replace("https://demo.hf.space/", app.url)
            headers = route.request.headers | {"x-forwarded-host": "demo.hf.space", "x-forwarded-proto": "https"}
            route.fulfill(response=route.fetch(url=loopback_url, headers=headers))
        else:
            route.fulfill(content_type="text/html", body=HUB_PAGE)

    with browser.new_context() as context:
        context.route("**/*", serve_from_loopback)
        (hub_page := context.new_page()).goto("https://huggingface.co/spaces/owner/demo")
        frame = hub_page.frame_locator("iframe")
        expect(frame.locator("#answer")).to_be_visible()
        assert ask_on_page(frame) == "cat"
        context.unroute_all(behavior="ignoreErrors")
    assert [request.get("token") for request in scheduler.requests] == [TOKEN]


def test_waiting_visitor_blocks_no_other_visitor(scheduler, page, ask_api):
    scheduler.mode = "stall"
    with ThreadPoolExecutor(1) as pool:
        waiting_call = pool.submit(ask_api)
        wait_until(lambda: scheduler.requests)
        scheduler.mode = "grant"
        assert ask_on_page(page) == "cat" and not waiting_call.done()
        scheduler.stall_ended.set()
    assert waiting_call.result() == "cat"


def test_stalled_calls_time_out_and_are_limited_in_number(scheduler, app, page, ask_api):
    scheduler.mode = "stall"
    app.set_gpu_timeout(GPU_TIMEOUT_SECONDS)
    assert ask_on_page(page) == "cat"
    app.set_gpu_timeout(0.1)
    assert {ask_api() for _ in range(MAX_CONCURRENT_CALLS + 1)} == {"cat"}
    wait_until(lambda: len(scheduler.requests) == MAX_CONCURRENT_CALLS)
    assert set(app.pop_encoding_processes()) == {"server"}
