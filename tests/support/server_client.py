"""HTTP calls to the app."""

import base64
import time

import httpx2


def to_file_data(path):
    return {"path": str(path), "meta": {"_type": "gradio.FileData"}}


def to_data_url(content):
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"


def post_upload(url, content):
    return httpx2.post(f"{url}gradio_api/upload", files={"files": ("photo.jpg", content)}, timeout=60)


def upload_file(url, content):
    return to_file_data(post_upload(url, content).json()[0])


def post_ask(url, *data):
    return httpx2.post(f"{url}gradio_api/run/ask", json={"data": data}, timeout=60).json()


def list_files(directory):
    return {path for path in directory.rglob("*") if path.is_file()}


def wait_until(condition, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_seconds} s"
        time.sleep(0.02)
