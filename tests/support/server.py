"""A pytest plugin with the fixtures that serve the app and launch Chromium."""

import contextlib
import os
import shutil

import pytest

import mutan
from tests.support.paths import PHOTOS


@contextlib.contextmanager
def serve_app(vqa, temp_directory, examples_directory=PHOTOS, **launch_options):
    """Serve the app on loopback in this process, with `temp_directory` as GRADIO_TEMP_DIR, and yield its URL."""
    from demo.app import launch_app
    from demo.inference_service import InferenceService

    examples = mutan.read_examples(examples_directory)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(temp_directory))
        blocks = launch_app(InferenceService(vqa), examples, prevent_thread_lock=True, quiet=True, **launch_options)
    try:
        yield blocks.local_url
    finally:
        blocks.close(verbose=False)


@pytest.fixture(scope="session")
def gradio_temp_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("gradio")


@pytest.fixture(scope="session")
def url(vqa, gradio_temp_directory):
    with serve_app(vqa, gradio_temp_directory) as url:
        yield url


@pytest.fixture(scope="session")
def login_url(vqa, tmp_path_factory):
    with serve_app(vqa, tmp_path_factory.mktemp("gradio"), auth=("class", "a:b c")) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("there is no Chromium on the PATH")
    expect.set_options(timeout=30_000)
    flags = "disable-background-networking disable-component-update use-fake-device-for-media-stream"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--{flag}" for flag in flags.split()])
