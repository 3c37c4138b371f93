"""Click-to-paint latency in Chromium, against a no-op Gradio event, and the upload of a 12 MP image on a slow link."""

import shutil
import statistics
import time

from playwright.sync_api import Page, sync_playwright

from .common import QUESTIONS, create_jpeg, run_server

WARMUP_CLICK_COUNT = 4
NO_OP_APP = """
import time, gradio as gr
with gr.Blocks(analytics_enabled=False) as app:
    output = gr.HTML("<output>0</output>")
    for name, queue in (("queued", True), ("unqueued", False)):
        button = gr.Button(name, elem_id=name)
        button.click(lambda: f"<output>{time.time()}</output>", None, output, queue=queue, show_progress="hidden")
app.launch()
"""
CLICK_TO_PAINT_SCRIPT = """([buttonSelector, outputSelector]) => new Promise((resolve) => {
    const readText = () => document.querySelector(outputSelector).textContent;
    const initialText = readText(), startTime = performance.now();
    const observer = new MutationObserver(() => {
        if (readText() === initialText) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - startTime)));
    });
    observer.observe(document, { childList: true, subtree: true, characterData: true });
    document.querySelector(buttonSelector).click();
})"""


def measure_click_ms(page: Page, button_selectors: list[str], output_selector: str, click_count: int) -> float:
    """Return the median time from a click to the paint of the changed output, cycling through the buttons."""
    times = []
    for index in range(WARMUP_CLICK_COUNT + click_count):
        page.wait_for_timeout(60 + 7 * index % 17)  # avoids a fixed phase relative to the frame rate
        selectors = [button_selectors[index % len(button_selectors)], output_selector]
        times.append(page.evaluate(CLICK_TO_PAINT_SCRIPT, selectors))
    return statistics.median(times[WARMUP_CLICK_COUNT:])


def measure_upload_seconds(page: Page, content: bytes) -> float:
    """Return the time from the selection of a file to its answer, with the question submitted at once."""
    page.locator("#file").evaluate("input => { input.oninput = () => (window.startTime = performance.now()); }")
    page.set_input_files("#file", {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": content})
    page.fill("#question", QUESTIONS[1])
    page.keyboard.press("Enter")
    page.wait_for_function("document.querySelector('.mutan:not([aria-busy]) #answer')")
    return page.evaluate("performance.now() - startTime") / 1000


def run_benchmark(page: Page, url: str, no_op_url: str, click_count: int = 40) -> None:
    page.goto(no_op_url)
    page.wait_for_selector("#unqueued")
    queued_ms, unqueued_ms = (
        measure_click_ms(page, [name], "output", click_count) for name in ("#queued", "#unqueued")
    )
    print(f"A no-op Gradio event: {queued_ms:.0f} ms, and {unqueued_ms:.0f} ms without the queue")
    start_time = time.perf_counter()
    page.goto(url)
    page.wait_for_selector("#answer")
    print(f"Page load to the first answer: {time.perf_counter() - start_time:.2f} s")
    suggestions = [f"#suggestions :nth-child({position})" for position in (1, 2, 3, 4)]
    seeds = range(1, 2 + click_count // 6)
    for size in ((640, 480), (4000, 3000)):
        upload_seconds = statistics.median(measure_upload_seconds(page, create_jpeg(seed, size)) for seed in seeds)
        follow_up_ms = measure_click_ms(page, suggestions, "[data-fragment=bars]", click_count)
        switch_ms = measure_click_ms(page, ["[data-rank-switch]"], "[data-fragment=bars]", click_count)
        rows = [".chart-card .dominant .row", ".chart-card .total .row"]
        evidence_ms = measure_click_ms(page, rows, "[data-fragment=legend]", click_count)
        print(
            f"{size}: new photo {upload_seconds:.2f} s, follow-up {follow_up_ms:.0f} ms, "
            f"rank switch {switch_ms:.0f} ms, "
            f"at worst {max(follow_up_ms, switch_ms) / min(queued_ms, unqueued_ms):.2f} × the faster no-op event; "
            f"evidence map {evidence_ms:.0f} ms"
        )
    conditions = {"offline": False, "latency": 40, "downloadThroughput": 250_000, "uploadThroughput": 250_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", conditions)
    content = create_jpeg(0, (4000, 3000))
    print(f"A 12 MP photo of {len(content) / 1e6:.1f} MB at 2 Mbit/s: {measure_upload_seconds(page, content):.2f} s")


def main() -> None:
    with (
        sync_playwright() as playwright,
        run_server("app.py") as (url, _, _),
        run_server("-c", NO_OP_APP) as (no_op_url, _, _),
    ):
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        run_benchmark(browser.new_page(), url, no_op_url)


if __name__ == "__main__":
    main()
