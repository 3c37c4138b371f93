import os
import socket
import subprocess
import sys

import pytest
from huggingface_hub import constants

from mutan import WeightsError
from mutan.hub import download_file
from tests.support.hub import COMMIT_HASH
from tests.support.paths import ROOT


@pytest.fixture(autouse=True)
def use_empty_cache(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # the client backs off between retries


def test_a_download_sends_no_telemetry_and_a_cached_file_sends_nothing(hub, tmp_path):
    hub.add_repository("me/vqa", {"config.json": b"{}"})
    # The client is imported first, as in a program that uses it before mutan.
    code = "import huggingface_hub.constants, mutan.hub; "
    code += f"mutan.hub.download_file('me/vqa', 'config.json', '{COMMIT_HASH}')"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_HUB_")}
    environment |= {"HF_HOME": str(tmp_path), "HF_HUB_ETAG_TIMEOUT": "1500000000"}
    for _ in range(2):
        subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, check=True)
    path = f"/me/vqa/resolve/{COMMIT_HASH}/config.json"
    assert hub.requests == [("HEAD", path), ("HEAD", path), ("GET", path)]


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "hf auth login"), (403, "denied"), (404, "Check the name"), (503, "Try again later")]
)
def test_an_http_error_is_reported_with_its_status(hub, status, advice):
    hub.error_statuses["/"] = status
    with pytest.raises(WeightsError, match=f"config.json of me/vqa.* HTTP {status}.*{advice}") as error:
        download_file("me/vqa", "config.json", None)
    assert "internet" not in str(error.value)


def test_a_refused_connection_is_reported_as_no_network_without_retries(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("retried"))
    with socket.socket() as bound_socket:  # bound but not listening
        bound_socket.bind(("127.0.0.1", 0))
        template = f"http://127.0.0.1:{bound_socket.getsockname()[1]}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        with pytest.raises(WeightsError, match="Connect to the internet"):
            download_file("me/vqa", "config.json", None)


def test_offline_mode_is_named(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(WeightsError, match="unset HF_HUB_OFFLINE"):
        download_file("me/vqa", "config.json", None)


def test_an_unusable_cache_directory_is_named(hub, tmp_path):
    hub.add_repository("me/vqa", {"config.json": b"{}"})
    (tmp_path / "cache").touch()
    with pytest.raises(WeightsError, match=r"Not a directory.*cache"):
        download_file("me/vqa", "config.json", None)


@pytest.mark.parametrize("repo_id", ["me/a--b", "me/a..b", "me/a.git", "me/a-", "me/" + "a" * 100], ids=range(5))
def test_an_invalid_repository_id_is_named(hub, repo_id):
    with pytest.raises(WeightsError, match=f"'{repo_id}' is neither a directory nor a valid Hub repository id"):
        download_file(repo_id, "config.json", None)
    assert hub.requests == []
