import io
import json

import pytest
from huggingface_hub import RepoCard, constants
from PIL import Image

import mutan
from mutan import publish
from mutan.backbone import BackboneConfig
from mutan.cli import main
from mutan.publish.files import collect_space_files
from mutan.publish.repository import MANIFEST_FILE
from tests.support.images import COLOR_FILES
from tests.support.paths import CAT, ROOT

USER_FILES = {name: name.encode() for name in ("notes.txt", "weights/mine.bin", "demo/mine.py", "mutan/mine.py")}


@pytest.fixture(autouse=True)
def shorten_poll_interval(monkeypatch):
    monkeypatch.setattr(publish, "POLL_INTERVAL_SECONDS", 0.01)


@pytest.fixture(params=["weights", "space"])
def publish_files(request, hub, monkeypatch):
    """Return a function that runs `mutan publish` with the given files in place of the real ones."""

    def run_command(files, *options):
        monkeypatch.setattr(publish, "collect_weight_files", lambda *_: files)
        monkeypatch.setattr(publish, "collect_space_files", lambda *_: files)
        main(["publish", request.param, "me/repo", *options])
        return {name: content for name, content in hub.files["me/repo"].items() if name != MANIFEST_FILE}

    return run_command


def assert_no_write_requests(hub):
    assert {method for method, _ in hub.requests} <= {"GET", "HEAD"}


def test_published_weights_load_from_the_hub(hub, vqa, cat, tmp_path, monkeypatch):
    main(["publish", "weights", "me/vqa"])
    shipped_files = {path.name: path.read_bytes() for path in (ROOT / "weights").iterdir()}
    assert "LICENSE" in shipped_files and hub.files["me/vqa"].keys() - shipped_files.keys() == {MANIFEST_FILE}
    assert all(hub.files["me/vqa"][name] == content for name, content in shipped_files.items())

    backbone_cache = "models--" + BackboneConfig.repo.replace("/", "--")
    (tmp_path / backbone_cache).symlink_to(f"{constants.HF_HUB_CACHE}/{backbone_cache}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("MUTAN_WEIGHTS", "me/vqa@main")
    assert mutan.load(device="cpu").ask(CAT, "What is it?") == vqa.ask(cat, "What is it?")
    with pytest.raises(mutan.WeightsError, match="Cannot have -- or"):
        mutan.load("me/a--b")


@pytest.mark.parametrize("is_history_squashed", [False, True])
def test_publishing_again_replaces_and_deletes_only_published_files(hub, publish_files, is_history_squashed, capsys):
    hub.add_repository("me/repo", USER_FILES)
    old_files = {"README.md": b"1", "large.bin": bytes(2_000_000), "demo/stale.py": b"2", "demo/edited.py": b"3"}
    publish_files(old_files)
    hub.files["me/repo"]["demo/edited.py"] = b"edited by the user"
    if is_history_squashed:
        hub.commit_titles.clear()
    new_files = {"README.md": b"4", "large.bin": b"5"}

    hub.requests.clear()
    publish_files(new_files, "--dry-run", "--private")
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines() if " delete " in line] == ["demo/stale.py"]
    assert_no_write_requests(hub)

    assert publish_files(new_files, "--private") == USER_FILES | new_files | {"demo/edited.py": b"edited by the user"}
    assert hub.settings["me/repo"]["visibility"] == "private"


def test_a_repository_published_without_a_manifest_is_updated(hub, publish_files):
    old_files = {"README.md": b"1", "mutan/stale.py": b"2", ".gitattributes": b"edited by the Hub"}
    hub.add_repository("me/repo", old_files, commit_title="Publish with mutan")
    hub.files["me/repo"] |= USER_FILES
    expected_files = USER_FILES | {"README.md": b"3", ".gitattributes": b"edited by the Hub"}
    assert publish_files({"README.md": b"3"}) == expected_files


@pytest.mark.parametrize("option", ["--private", "--dry-run"])
def test_a_file_of_the_user_is_never_overwritten(hub, publish_files, option):
    hub.add_repository("me/repo", {"README.md": b"---\nlicense: mit\n---\nMy notes", "config.json": b"1", "same": b"2"})
    with pytest.raises(SystemExit, match=r"would overwrite README\.md, config\.json in "):
        publish_files({"README.md": b"3", "config.json": b"4", "same": b"2"}, option)
    assert_no_write_requests(hub)


def test_a_published_file_that_the_user_edited_is_not_overwritten(hub, publish_files):
    publish_files({"README.md": b"1"})
    hub.files["me/repo"]["README.md"] = b"edited by the user"
    with pytest.raises(SystemExit, match=r"would overwrite README\.md"):
        publish_files({"README.md": b"2"})


def test_a_failed_first_upload_can_be_repeated(hub, publish_files):
    hub.error_statuses["/api/validate-yaml"] = 403
    with pytest.raises(SystemExit, match="HTTP 403"):
        publish_files({"README.md": b"1"}, "--private")
    assert hub.settings["me/repo"]["visibility"] == "private"
    hub.error_statuses.clear()
    assert publish_files({"README.md": b"1"}) == {"README.md": b"1"}


@pytest.mark.parametrize("publish_files", ["space"], indirect=True)
def test_payment_advice_never_recommends_the_refused_hardware(hub, publish_files):
    hub.error_statuses["/api/repos/create"] = 402
    with pytest.raises(SystemExit, match=r"cpu-basic needs a paid plan\. Try --hardware zero-a10g"):
        publish_files({}, "--hardware", "cpu-basic")
    with pytest.raises(SystemExit, match="verified and over 30 days old") as error:
        publish_files({})
    assert "--hardware" not in str(error.value)


@pytest.mark.parametrize("publish_files", ["space"], indirect=True)
def test_a_new_space_gets_zerogpu_and_a_failed_build_is_reported(hub, publish_files):
    hub.build_stages = ["BUILDING", "BUILD_ERROR"]
    with pytest.raises(SystemExit, match="BUILD_ERROR: pip failed"):
        publish_files({"README.md": b"1"})
    assert hub.settings["me/repo"]["hardware"] == "zero-a10g" and "flavor" not in hub.settings["me/repo"]
    publish_files({"README.md": b"1"}, "--hardware", "cpu-basic")
    assert hub.settings["me/repo"]["flavor"] == "cpu-basic"


def test_only_a_dry_run_works_without_a_token_or_a_network(hub, monkeypatch, capsys):
    monkeypatch.setattr(publish, "get_token", lambda: None)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SystemExit, match="hf auth login"):
        main(["publish", "weights", "me/vqa"])
    main(["publish", "weights", "me/vqa", "--dry-run"])
    output = capsys.readouterr().out
    assert "model.safetensors" in output and "Deletions are unknown" in output and hub.requests == []


@pytest.mark.parametrize(("repo_id", "message"), [("vqa", "OWNER/NAME, got 'vqa'"), ("me/a--b", "not a valid repo")])
def test_an_invalid_repository_id_is_rejected(hub, repo_id, message):
    with pytest.raises(SystemExit, match=message):
        main(["publish", "weights", repo_id, "--dry-run"])


def test_examples_are_validated_as_in_the_app_and_lose_their_metadata(tmp_path):
    (tmp_path / "trip").mkdir()
    for name in ("a.jpg", "trip/a.jpg", "unlisted.jpg"):
        (tmp_path / name).write_bytes(COLOR_FILES["orientation 6"])
    (tmp_path / "examples.json").write_text('{"a.jpg": {"question": "Why?"}}')
    with pytest.raises(mutan.InputError, match=r"a\.jpg → question"):
        collect_space_files(None, tmp_path)

    (tmp_path / "examples.json").write_text('{"trip/a.jpg": {"credit": "Me"}, "a.jpg": {}}')
    files = collect_space_files(None, tmp_path)
    photos = {name.removeprefix("demo/photos/"): files[name] for name in files if name.startswith("demo/photos/")}
    index = json.loads(photos.pop("examples.json"))
    assert list(index) == list(photos) == ["trip/a.jpg", "a.jpg"] and index["trip/a.jpg"]["credit"] == "Me"
    assert not any(Image.open(io.BytesIO(content)).getexif() for content in photos.values())


def test_the_space_card_follows_the_rules_of_spaces_and_names_the_terms_of_the_weights():
    files, backbone = collect_space_files(None, None), BackboneConfig()
    card = RepoCard(files["README.md"].decode()).data
    assert card["preload_from_hub"] == [f"{backbone.repo} model.safetensors {backbone.revision}"]
    assert (card["sdk"], card["python_version"], card["app_file"]) == ("gradio", "3.12", "app.py")
    assert len(card["short_description"]) <= 60
    assert card["license"] == "other" and "research-only" in card["license_name"]
    assert b"weights/LICENSE" in files[card["license_link"]] and b"non-commercial" in files["weights/LICENSE"]
