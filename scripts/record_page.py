"""Records docs/page.webp, the README's animation. Needs Chromium on the PATH."""

import io
import shutil

from PIL import Image, ImageDraw
from playwright.sync_api import Page, sync_playwright

from benchmarks.common import ROOT, run_server

WIDTH, HEIGHT = 1280, 780
POINTER_FRAME_COUNT, POINTER_FRAME_MS, PAUSE_MS = 8, 50, 2200
CLICKED_SELECTORS = [
    ".chart-card .total .row",
    "[data-example='photographer.jpg']",
    "#suggestions >> text=What color is his coat?",
    ".dominant .row",
    ".dominant .switch",
    "[data-action=enable-all-ranks]",
]


def capture_frame(page: Page) -> Image.Image:
    page.wait_for_selector(".mutan:not([aria-busy]) #answer")
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def draw_pointer(frame: Image.Image, position: complex) -> Image.Image:
    frame = frame.copy()
    ImageDraw.Draw(frame, "RGBA").circle((position.real, position.imag), 12, "#1a203050", "white", 2)
    return frame


def record_frames(page: Page) -> list[tuple[Image.Image, int]]:
    """Return each frame with its duration in milliseconds."""
    screenshot, position = capture_frame(page), complex(WIDTH / 2, HEIGHT / 2)
    frames = [(screenshot, PAUSE_MS)]
    for selector in CLICKED_SELECTORS:
        box = page.locator(selector).bounding_box()
        assert box, f"{selector} is not visible"
        step = (complex(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) - position) / POINTER_FRAME_COUNT
        for _ in range(POINTER_FRAME_COUNT):
            frames.append((draw_pointer(screenshot, position := position + step), POINTER_FRAME_MS))
        page.locator(selector).click()
        screenshot = capture_frame(page)
        frames.append((draw_pointer(screenshot, position), PAUSE_MS))
    return frames


def main() -> None:
    with sync_playwright() as playwright, run_server("app.py") as (url, _, _):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, reduced_motion="reduce")
        page.goto(f"{url}?q=Is+it+a+cat+or+a+dog%3F")
        (first, *others), durations = zip(*record_frames(page), strict=True)
    first.save(ROOT / "docs/page.webp", save_all=True, append_images=others, duration=durations, quality=80, kmax=0)


if __name__ == "__main__":
    main()
