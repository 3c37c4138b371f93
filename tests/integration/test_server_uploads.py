"""Limits on request bodies, and the lifetime of uploaded files."""

import json
import os
import socket
from pathlib import Path

import httpx2
import pytest

import mutan
from demo import request_limits, uploads
from demo.inference_service import BUSY_MESSAGE
from tests.support.images import COLOR_FILES
from tests.support.paths import CAT
from tests.support.server import serve_app
from tests.support.server_client import (
    list_files,
    post_ask,
    post_upload,
    to_data_url,
    to_file_data,
    upload_file,
    wait_until,
)

QUESTION = "What is this?"
LARGE_DATA_URL = to_data_url(COLOR_FILES["camera"])
PARTIAL_BODIES = {
    "upload": b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.jpg"\r\n\r\n' + bytes(2_000_000),
    "run/ask": b'{"data": ["data:image/jpeg;base64,' + b"A" * 2_000_000,
}


def send_partial_request(url, path, body, content_length):
    connection = socket.create_connection((httpx2.URL(url).host, httpx2.URL(url).port), timeout=30)
    content_type = "multipart/form-data; boundary=b" if path == "upload" else "application/json"
    headers = f"Host: localhost\r\nContent-Type: {content_type}\r\nContent-Length: {content_length}\r\n"
    connection.sendall(f"POST /gradio_api/{path} HTTP/1.1\r\n{headers}\r\n".encode() + body)
    return connection


@pytest.mark.parametrize("path", ["upload", "run/ask", "call/ask", "queue/join"])
def test_oversized_content_length_is_rejected_before_the_body_is_sent(url, path):
    with send_partial_request(url, path, b"", 100_000_000) as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("photo", [to_file_data("a.jpg"), LARGE_DATA_URL], ids=["upload", "data URL"])
@pytest.mark.parametrize("arguments", [["why " * 10**5], [QUESTION, [0] * 10**5]], ids=["question", "ranks"])
def test_oversized_argument_is_rejected_before_parsing(url, gradio_temp_directory, photo, arguments):
    initial_files = list_files(gradio_temp_directory)
    malformed_body = json.dumps({"data": [photo, *arguments]}).encode()[:-1]  # a parser would return 422
    response = httpx2.post(f"{url}gradio_api/run/ask", content=iter([malformed_body]))  # chunked: no Content-Length
    assert response.status_code == 413 and "too large" in response.json()["error"]
    assert list_files(gradio_temp_directory) == initial_files


def test_file_of_the_maximum_size_is_accepted(url, vqa, cat):
    content, expected = CAT.read_bytes().ljust(mutan.MAX_BYTES, b"\0"), [vqa.ask(cat, QUESTION).to_reply()]
    assert post_ask(url, upload_file(url, content), QUESTION)["data"] == expected
    assert post_ask(url, to_data_url(content), QUESTION)["data"] == expected
    assert "64 MB" in post_ask(url, upload_file(url, content + b"\0"), QUESTION)["error"]


@pytest.mark.parametrize("path", PARTIAL_BODIES)
def test_interrupted_upload_holds_a_slot_until_it_disconnects_and_leaves_no_file(
    url, gradio_temp_directory, path, monkeypatch
):
    monkeypatch.setattr(request_limits, "MAX_CONCURRENT_UPLOADS", 1)
    initial_files = list_files(gradio_temp_directory)
    with send_partial_request(url, path, PARTIAL_BODIES[path], 5_000_000):
        assert httpx2.get(f"{url}page/main.js").status_code == 200  # lets the server start on the partial request
        assert post_upload(url, b"content").json() == {"error": BUSY_MESSAGE}
        assert list_files(gradio_temp_directory) == initial_files
    wait_until(lambda: httpx2.post(f"{url}gradio_api/upload").status_code == 400)
    assert list_files(gradio_temp_directory) == initial_files


@pytest.mark.parametrize("path", PARTIAL_BODIES)
def test_stalled_upload_times_out(url, path, monkeypatch):
    monkeypatch.setattr(request_limits, "RECEIVE_TIMEOUT_SECONDS", 0.5)
    with send_partial_request(url, path, PARTIAL_BODIES[path], 5_000_000) as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 408")


def test_full_upload_store_returns_the_busy_message(url, monkeypatch):
    upload_file(url, b"content")
    monkeypatch.setattr(uploads, "MAX_STORED_BYTES", 7)
    assert post_upload(url, b"content").json() == {"error": BUSY_MESSAGE}


def test_new_process_deletes_expired_uploads_and_no_other_files(url, vqa, cat, gradio_temp_directory):
    expired_upload, recent_upload = (Path(upload_file(url, CAT.read_bytes())["path"]) for _ in range(2))
    (empty_directory := gradio_temp_directory / "empty").mkdir()
    (gradio_temp_directory / ("0" * 64)).mkdir()
    foreign_files = [gradio_temp_directory / "tmpabcd1234", gradio_temp_directory / ("0" * 64) / "a.jpg"]
    foreign_files.append(expired_upload.with_name("notes.upload"))
    for path in (*foreign_files, empty_directory, expired_upload):
        path.touch()
        os.utime(path, (0, 0))

    with serve_app(vqa, gradio_temp_directory) as replica_url:
        wait_until(lambda: not expired_upload.exists())
        assert "has expired" in post_ask(replica_url, to_file_data(expired_upload), QUESTION)["error"]
        response = post_ask(replica_url, to_file_data(recent_upload), QUESTION)
        assert response["data"] == [vqa.ask(cat, QUESTION).to_reply()]
        replica_upload = Path(upload_file(replica_url, b"content")["path"])
    wait_until(lambda: not replica_upload.exists())  # a shutdown deletes that replica's uploads only
    assert all(path.exists() for path in (*foreign_files, empty_directory, recent_upload))
