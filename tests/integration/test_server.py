import asyncio
import html
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from demo import inference_service
from demo.inference_service import BUSY_MESSAGE, MAX_PENDING_JOBS, InferenceService
from tests.support.images import COLOR_FILES, INVALID_FILES, PHOTO, encode_image
from tests.support.paths import CAT, PHOTOS, ROOT
from tests.support.server_client import post_ask, to_data_url, to_file_data, upload_file

QUESTION = "What is this?"


def test_gradio_client_matches_the_library(url, vqa, cat):
    client = Client(url, verbose=False, analytics_enabled=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/ask"]
    assert client.predict(handle_file(CAT), QUESTION, api_name="/ask") == vqa.ask(cat, QUESTION).to_reply()
    result = client.predict(photo=to_data_url(CAT.read_bytes()), question=QUESTION, ranks=[0, 3], api_name="/ask")
    assert result == vqa.ask(cat, QUESTION, [0, 3]).to_reply()
    with pytest.raises(AppError, match="Type a question"):
        client.predict(handle_file(CAT), " ", api_name="/ask")


@pytest.mark.parametrize("size", [(240, 160), (1600, 1), (1, 1600)])
def test_upload_is_answered_without_ranks(url, vqa, size):
    content = encode_image(PHOTO.resize(size), "PNG")
    assert post_ask(url, upload_file(url, content), QUESTION)["data"] == [vqa.ask(content, QUESTION).to_reply()]


@pytest.mark.parametrize("name", ["sideways HEIF", "camera"])  # below and above MAX_JSON_BYTES
def test_data_url_is_answered_in_one_request(url, vqa, name):
    data_url, expected = to_data_url(COLOR_FILES[name]), [vqa.ask(COLOR_FILES[name], QUESTION, [1]).to_reply()]
    line_wrapped = data_url[:40] + re.sub("(.{76})", "\\1\n", data_url[40:])
    for photo in (data_url, line_wrapped, {"url": data_url}, to_file_data(data_url)):
        assert post_ask(url, photo, QUESTION, [1])["data"] == expected
    escaped_body = json.dumps({"data": [data_url, QUESTION, [1]]}).replace("/", "\\/").replace("+", "\\u002B")
    response = httpx2.post(
        f"{url}gradio_api/run/ask", content=escaped_body, headers={"Content-Type": "application/json"}
    )
    assert response.json()["data"] == expected
    assert "not a valid data URL" in post_ask(url, data_url + "!", QUESTION)["error"]


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_gets_its_message(url, name):
    content, message = INVALID_FILES[name]
    assert message in post_ask(url, upload_file(url, content), QUESTION, None)["error"]


def test_invalid_argument_gets_its_message_and_is_not_logged(url, capfd):
    photo = upload_file(url, CAT.read_bytes())
    assert "Add a photo" in post_ask(url, None, QUESTION, None)["error"]
    assert "question must be text, got list" in post_ask(url, photo, ["a list"], None)["error"]
    assert "from 0 to" in post_ask(url, photo, QUESTION, [99])["error"]
    assert "English" in post_ask(url, photo, "geheimes Wort", None)["error"]
    assert "geheimes" not in "".join(capfd.readouterr())


def test_no_url_is_fetched_and_no_path_is_read(url, gradio_temp_directory, monkeypatch):
    from gradio import processing_utils

    fetched_urls = []

    async def record_download(address, **options):
        fetched_urls.append(address)
        return str(CAT)

    monkeypatch.setattr(processing_utils, "async_ssrf_protected_download", record_download)
    photo, remote_file = upload_file(url, CAT.read_bytes()), to_file_data(f"{url}page/example.jpg")
    assert "question must be text, got dict" in post_ask(url, photo, remote_file, None)["error"]
    assert "from 0 to" in post_ask(url, photo, QUESTION, remote_file)["error"]
    (other_apps_file := gradio_temp_directory / "cat.jpg").write_bytes(CAT.read_bytes())
    relative_path = f"{os.path.dirname(photo['path'])}/../cat.jpg"
    for reference in (remote_file, remote_file["path"], str(CAT), *map(to_file_data, [other_apps_file, relative_path])):
        assert "fetches no URL and reads no path" in post_ask(url, reference, QUESTION)["error"]
    for path in (photo["path"], other_apps_file):
        assert httpx2.get(f"{url}gradio_api/file={path}").status_code == 404
    assert fetched_urls == []


def test_login_is_required_on_every_endpoint(login_url):
    for path in ("upload", "run/ask", "run/render_results", "run/encode_upload", "run/render_saved_page", "queue/join"):
        assert httpx2.post(f"{login_url}gradio_api/{path}", json={"data": []}).status_code == 401
    assert "Not authenticated" in post_ask(login_url, to_data_url(COLOR_FILES["camera"]), QUESTION)["error"]


def test_concurrent_requests_each_get_their_own_answer(url, vqa):
    paths = sorted(PHOTOS.glob("*.jpg"))
    with ThreadPoolExecutor(20) as pool:
        responses = pool.map(lambda path: post_ask(url, upload_file(url, path.read_bytes()), QUESTION), paths * 4)
    assert [response["data"][0] for response in responses] == [vqa.ask(path, QUESTION).to_reply() for path in paths] * 4


def test_overloaded_queue_returns_the_busy_message(url, vqa, cat, monkeypatch):
    photo, answer, release = upload_file(url, CAT.read_bytes()), vqa.ask(cat, QUESTION), threading.Event()
    post_ask(url, photo, QUESTION)
    monkeypatch.setattr(vqa, "ask", lambda *args: release.wait(60) and answer)

    async def call_queued(client):
        event_id = (await client.post("call/ask", json={"data": [photo, QUESTION, None]})).json()["event_id"]
        return (await client.get(f"call/ask/{event_id}")).text

    async def overload_server():
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        async with httpx2.AsyncClient(base_url=f"{url}gradio_api/", limits=limits, timeout=90) as client:
            results = []
            for result in asyncio.as_completed([call_queued(client) for _ in range(MAX_PENDING_JOBS + 5)]):
                results.append(await result)
                if len(results) == 5:
                    release.set()
            return results

    results = asyncio.run(overload_server())
    assert all(BUSY_MESSAGE in result for result in results[:5])
    assert all("event: complete" in result for result in results[5:])


def test_cached_image_expires(vqa, monkeypatch):
    monkeypatch.setattr(inference_service, "CACHE_TTL_SECONDS", 0)
    service = InferenceService(vqa)
    assert asyncio.run(service.encode_upload("key", CAT.read_bytes)).photo
    assert service.get_cached("key") is None


def test_only_the_question_executor_is_limited_to_one_thread(vqa):
    thread_count, service = torch.get_num_threads(), InferenceService(vqa)
    assert asyncio.run(service.question_executor.run(torch.get_num_threads)) == 1
    assert asyncio.run(service.image_executor.run(torch.get_num_threads)) == thread_count
    assert asyncio.run(asyncio.to_thread(torch.get_num_threads)) == thread_count


@pytest.mark.parametrize("url_fixture", ["url", "login_url"])
def test_every_api_snippet_runs_as_shown(request, url_fixture, vqa, tmp_path):
    docs = httpx2.get(request.getfixturevalue(url_fixture) + "api-docs").text
    snippets = dict(re.findall(r'<pre><code data-language="(\w+)">(.*?)</code></pre>', docs, re.DOTALL))
    assert len(snippets) == docs.count("<pre") == 3
    expected = vqa.ask(ROOT / "demo/static/example.jpg", "What animal is this?")
    commands = {"python": [sys.executable, "-"], "javascript": ["node", "--input-type=module"], "bash": ["bash", "-e"]}
    environment = os.environ | {"MUTAN_LOGIN": "class:a:b c", "TMPDIR": str(tmp_path), "GRADIO_ANALYTICS_ENABLED": "0"}
    for language, snippet in snippets.items():
        output = subprocess.check_output(commands[language], input=html.unescape(snippet), env=environment, text=True)
        assert re.search(rf"answer\W+{expected.text}\W+confidence", output), language
