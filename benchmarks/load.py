"""Load tests on loopback: `compare` with a plain BLIP demo, a `class` of 100 visitors, a `soak` of 5,000 questions, and
peak `memory` under the largest accepted uploads.

The clients run on the same machine, so they use some of its cores.
"""

import argparse
import asyncio
import base64
import io
import json
import random
import re
import statistics
import time
from pathlib import Path
from typing import Any

import aiohttp
import psutil
from PIL import Image

import mutan

from .common import QUESTIONS, create_jpeg, run_server


class AppClient:
    """Calls an app as its page does, or calls /ask, which both apps have, through Gradio's queue."""

    def __init__(self, url: str) -> None:
        self.url, self.api_url = url, f"{url.rstrip('/')}/gradio_api"
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3)
        self.session = aiohttp.ClientSession(connector=connector, raise_for_status=True)

    async def __aenter__(self) -> "AppClient":
        return self

    async def __aexit__(self, *exception_info: object) -> None:
        await self.session.close()

    async def post(self, path: str, **options: Any) -> Any:
        async with self.session.post(f"{self.api_url}/{path}", **options) as response:
            return await response.json()

    async def upload_file(self, content: bytes) -> dict[str, Any]:
        form = aiohttp.FormData()
        form.add_field("files", io.BytesIO(content), filename="photo.jpg")
        return {"path": (await self.post("upload", data=form))[0], "meta": {"_type": "gradio.FileData"}}

    async def call_queued(self, endpoint: str, *arguments: Any) -> Any:
        event = await self.post(f"call/{endpoint}", json={"data": arguments})
        async with self.session.get(f"{self.api_url}/call/{endpoint}/{event['event_id']}") as response:
            return json.loads((await response.text()).split("event: complete\ndata: ")[1])[0]

    async def open_page(self) -> None:
        """Request the page's document and first example, but not its scripts and styles."""
        async with self.session.get(self.url) as response:
            await response.read()
        await self.render_bars("example:cat.jpg", QUESTIONS[0], needs_preview=True)

    async def call_unqueued(self, endpoint: str, payload: Any) -> Any:
        return (await self.post(f"run/{endpoint}", json={"data": [payload]}))["data"][0]

    async def encode_image(self, content: bytes) -> str:
        image_key = (await self.call_unqueued("encode_upload", await self.upload_file(content)))["image_key"]
        await self.call_unqueued("render_results", {"image_key": image_key, "needs_preview": True})
        return image_key

    async def render_bars(self, image_key: str, question: str, needs_preview: bool = False) -> str:
        view = {"image_key": image_key, "question": question, "needs_preview": needs_preview}
        return (await self.call_unqueued("render_results", view))["result"]["fragments"]["bars"]


def read_peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


async def measure_throughput(client: AppClient, images_per_visitor: int, visitor_count: int = 16) -> float:
    """Return the questions per second on /ask, with each visitor asking all QUESTIONS about each of its images."""

    async def simulate_visitor(images: list[bytes]) -> None:
        for content in images:
            file = await client.upload_file(content)
            for question in QUESTIONS:
                await client.call_queued("ask", file, question)

    images = [create_jpeg(seed) for seed in range(1, visitor_count * images_per_visitor + 1)]
    start_time = time.perf_counter()
    await asyncio.gather(*(simulate_visitor(images[index::visitor_count]) for index in range(visitor_count)))
    return len(QUESTIONS) * len(images) / (time.perf_counter() - start_time)


async def measure_arrival_latencies(client: AppClient, visitor_count: int, window_seconds: float) -> list[float]:
    """Return the sorted seconds that each visitor needs to open the page and get an answer about a new image."""

    async def simulate_visitor(content: bytes, delay_seconds: float) -> float:
        await asyncio.sleep(delay_seconds)
        start_time = time.perf_counter()
        await client.open_page()
        await client.render_bars(await client.encode_image(content), QUESTIONS[1])
        return time.perf_counter() - start_time

    rng, images = random.Random(0), [create_jpeg(seed, (960, 720)) for seed in range(visitor_count)]
    return sorted(await asyncio.gather(*(simulate_visitor(image, rng.uniform(0, window_seconds)) for image in images)))


async def check_isolation(client: AppClient, seeds: range) -> None:
    """Run one concurrent visitor for each seed, and assert that they do not affect each other's results."""

    async def simulate_visitor(seed: int) -> list[str]:
        image_key = await client.encode_image(create_jpeg(seed))
        return [await client.render_bars(image_key, question) for question in QUESTIONS]

    results = await asyncio.gather(*map(simulate_visitor, seeds))
    assert len({bars[0] for bars in results}) == len(seeds), "two visitors got the same bars"
    assert results[-1] == await simulate_visitor(seeds[-1]), "a result differs between concurrent and serial requests"


async def send_concurrently(client: AppClient, content: bytes, request_count: int, as_data_url: bool = False) -> None:
    """Ask about `request_count` copies of `content` at once. Each has a different last byte, to bypass the cache."""

    async def ask_question(copy: bytes) -> None:
        photo = f"data:;base64,{base64.b64encode(copy).decode()}" if as_data_url else await client.upload_file(copy)
        await client.call_queued("ask", photo, QUESTIONS[0])

    await asyncio.gather(*(ask_question(content + bytes([index])) for index in range(request_count)))


async def run_compare() -> None:
    for name, arguments, images_per_visitor in (("MUTAN", ["app.py"], 12), ("BLIP", ["-m", "benchmarks.peers"], 1)):
        start_time = time.perf_counter()
        with run_server(*arguments) as (url, pid, _):
            async with AppClient(url) as client:
                await client.call_queued("ask", await client.upload_file(create_jpeg(0)), QUESTIONS[0])
                startup_seconds = time.perf_counter() - start_time
                throughput = await measure_throughput(client, images_per_visitor)
            print(
                f"{name}: first answer {startup_seconds:.1f} s after launch, {throughput:.1f} questions/s, "
                f"peak {read_peak_megabytes(pid):.0f} MB"
            )


async def run_class() -> None:
    with run_server("app.py") as (url, _, _):
        async with AppClient(url) as client:
            seconds = await measure_arrival_latencies(client, visitor_count=100, window_seconds=10)
    print(f"100 visitors in 10 s: median {statistics.median(seconds):.2f} s, 95% within {seconds[94]:.2f} s")


async def run_soak() -> None:
    with run_server("app.py") as (url, pid, upload_directory):
        async with AppClient(url) as client:
            for image_count in range(25, 1251, 25):
                await check_isolation(client, range(image_count - 25, image_count))
                if image_count % 250 == 0:
                    memory = psutil.Process(pid).memory_info().rss / 1e6
                    disk = sum(file.stat().st_size for file in upload_directory.rglob("*")) / 1e6
                    print(f"{len(QUESTIONS) * image_count} questions: {memory:.0f} MB in memory, {disk:.1f} MB on disk")


async def run_memory() -> None:
    def encode_largest_image(image_format: str, **options: Any) -> bytes:
        image = Image.new("RGBA", (12_000, mutan.MAX_PIXELS // 12_000), (200, 100, 50, 128))
        image.save(buffer := io.BytesIO(), image_format, **options)
        return buffer.getvalue()

    largest_file = create_jpeg(0).ljust(mutan.MAX_BYTES - 1, b"\0")
    scenarios = {
        "one small photo": (create_jpeg(0), 1, False),
        "20 uploads of 64 MB": (largest_file, 20, False),
        "20 data URLs of 64 MB": (largest_file, 20, True),
        "3 PNGs of 120 MP": (encode_largest_image("PNG"), 3, False),
        "3 WebPs of 120 MP": (encode_largest_image("WEBP", lossless=True, method=0), 3, False),
    }
    for name, arguments in scenarios.items():
        with run_server("app.py") as (url, pid, _):
            async with AppClient(url) as client:
                await send_concurrently(client, *arguments)
            print(f"{name}: peak {read_peak_megabytes(pid):.0f} MB")


SCENARIOS = {"compare": run_compare, "class": run_class, "soak": run_soak, "memory": run_memory}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", choices=SCENARIOS)
    asyncio.run(SCENARIOS[parser.parse_args().scenario]())
