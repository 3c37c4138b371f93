"""Runs the wheel and the files of a published Space, each outside the checkout."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import zipfile

import httpx2
import pytest

from mutan.publish.files import collect_space_files
from tests.support.images import COLOR_FILES
from tests.support.paths import CAT, ROOT

# Added to a copy of the checkout, to prove that no list of packages needs an update.
NEW_FILES = [
    "mutan/added/__init__.py",
    "mutan/added/nested/__init__.py",
    "demo/added/__init__.py",
    "demo/static/a/b.js",
]


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    """Build the wheel from a copy of the checkout, install it into an empty directory, and delete the copy."""
    directory = tmp_path_factory.mktemp("wheel")
    ignored = shutil.ignore_patterns(".*", "build", "runs", "node_modules", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, directory / "source", ignore=ignored)
    for name in NEW_FILES:
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("ADDED = 1\n")
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", directory, source], check=True)
    [wheel] = directory.glob("*.whl")
    assert all(name.startswith("mutan") for name in zipfile.ZipFile(wheel).namelist())
    subprocess.run([*pip, "install", "--no-deps", "--target", directory / "site", wheel], check=True)
    shutil.rmtree(source)
    return directory / "site"


def run_installed(site_packages, *command):
    environment = os.environ | {"PYTHONPATH": str(site_packages)}
    return subprocess.check_output(command, cwd=site_packages.parent, env=environment, text=True)


@contextlib.contextmanager
def serve_app(command, directory, **variables):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | variables | {"PYTHONUNBUFFERED": "1", "GRADIO_TEMP_DIR": str(directory / "uploads")}
    environment |= {"GRADIO_SERVER_NAME": "localhost", "GRADIO_SERVER_PORT": str(port)}
    with subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stdout if "local URL" in line)
            assert url == f"http://localhost:{port}"
            with httpx2.Client(base_url=url, timeout=60) as client:
                yield client
            assert (directory / "uploads").is_dir()
        finally:
            process.kill()


def ask_about_cat(client):
    [path] = client.post("/gradio_api/upload", files={"files": CAT.read_bytes()}).json()
    data = [{"path": path, "meta": {"_type": "gradio.FileData"}}, "What animal is this?", None]
    return client.post("/gradio_api/run/ask", json={"data": data}).json()["data"][0]["answer"]


def test_the_wheel_has_every_module_and_answers_from_its_own_weights(site_packages, tmp_path):
    modules = {path.relative_to(ROOT) for path in (ROOT / "mutan").rglob("*.py")}
    assert all((site_packages / module).is_file() for module in modules)
    code = "import mutan.added.nested, mutan_demo.added, mutan.layout; print(mutan.layout.WEIGHTS)"
    assert run_installed(site_packages, sys.executable, "-c", code).strip() == str(site_packages / "mutan/weights")
    assert (site_packages / "mutan/weights/LICENSE").read_bytes() == (ROOT / "weights/LICENSE").read_bytes()
    with serve_app([site_packages / "bin/mutan-demo"], tmp_path, PYTHONPATH=str(site_packages)) as client:
        assert ask_about_cat(client) == "cat"


def test_a_space_published_from_the_wheel_runs_from_its_own_files(site_packages, vqa, hub, tmp_path):
    (examples := tmp_path / "examples").mkdir()
    (examples / "holiday.jpg").write_bytes(COLOR_FILES["orientation 6"])
    hub.build_stages = ["RUNNING"]
    output = run_installed(
        site_packages, site_packages / "bin/mutan", "publish", "space", "me/demo", "--examples", examples
    )
    assert f"Running at {hub.url}/spaces/me/demo" in output
    files = hub.files["me/demo"]
    assert files.keys() == {*collect_space_files(None, examples), *NEW_FILES, ".mutan-manifest.json"}
    assert not any(name.startswith(("mutan/training/", "demo/photos/cat")) for name in files)

    for name, content in files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(content)
    with serve_app([sys.executable, "app.py"], tmp_path / "space", PYTHONPATH="", MUTAN_LOGIN="class:a:b") as client:
        assert client.post("/gradio_api/upload", files={"files": b"x"}).status_code == 401
        client.post("/login", data={"username": "class", "password": "a:b"})
        assert "holiday" in client.get("/config").text
        assert ask_about_cat(client) == "cat"
