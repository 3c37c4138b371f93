import base64
import pickle

import pytest
from huggingface_hub import constants

import mutan
from tests.support.paths import CAT, ROOT

QUESTION = "What animal is this?"


def test_pushed_branch_loads_with_its_token_and_cache_and_keeps_the_licence(hub, vqa, cat, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    commit = vqa.push_to_hub("me/vqa", revision="v2", token="secret", private=True, commit_message="Add v2")
    assert commit.commit_message == "Add v2" and hub.settings["me/vqa"]["visibility"] == "private"
    assert hub.files["me/vqa"] == {} and hub.files["me/vqa@v2"]["LICENSE"] == (ROOT / "weights/LICENSE").read_bytes()

    loaded = mutan.VQA.from_pretrained("me/vqa", revision="v2", token="secret", cache_dir=tmp_path, device="cpu")
    assert loaded.ask(CAT, QUESTION) == vqa.ask(cat, QUESTION)
    assert list(tmp_path.glob("models--me--vqa/snapshots/*/model.safetensors"))
    assert b"Bearer secret" not in (content := pickle.dumps(loaded)) and b"\x06secret" not in content

    files = dict(hub.files["me/vqa@v2"])
    loaded.push_to_hub("me/vqa", revision="v2", token="secret")
    assert hub.files["me/vqa@v2"] == files
    assert hub.tokens - {None} == {"Bearer secret"}  # None is for the upload to blob storage


def test_push_overwrites_no_foreign_file_and_needs_a_token(hub, vqa):
    hub.add_repository("me/vqa", {"config.json": b"{}"})
    with pytest.raises(mutan.InputError, match=r"would overwrite config\.json"):
        vqa.push_to_hub("me/vqa")
    with pytest.raises(mutan.InputError, match="No Hugging Face token"):
        vqa.push_to_hub("me/vqa", token=False)
    assert hub.files["me/vqa"] == {"config.json": b"{}"}


def test_missing_revision_or_file_is_a_weights_error(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    hub.add_repository("me/vqa", {"config.json": (ROOT / "weights/config.json").read_bytes()})
    with pytest.raises(mutan.WeightsError, match="Check the name and the revision"):
        mutan.VQA.from_pretrained("me/vqa", revision="v9")
    with pytest.raises(mutan.WeightsError, match=r"model\.safetensors"):
        mutan.VQA.from_pretrained("me/vqa")


def test_call_returns_the_top_k_answers_with_their_probabilities(vqa, cat):
    expected = [{"score": score, "answer": text} for text, score in vqa.ask(cat, QUESTION).top]
    assert vqa(image=cat, question=QUESTION) == vqa({"image": cat, "question": QUESTION}) == expected
    assert vqa(cat, QUESTION, top_k=1) == expected[:1]
    everything = vqa(cat, QUESTION, top_k=10**6)
    assert len(everything) == len(vqa.answers) and everything[:5] == expected
    assert sum(candidate["score"] for candidate in everything) == pytest.approx(1, abs=1e-4)


def test_call_broadcasts_as_the_pipeline_did(vqa, cat):
    photos, questions = [cat, vqa.blank], [QUESTION, "Is it a dog?"]
    pairs = [(photo, question) for question in questions for photo in photos]
    expected = [vqa.ask(*pair).top[0][1] for pair in pairs]
    calls = [
        (vqa(photos, questions), expected),
        (vqa(({"image": photo, "question": question} for photo, question in pairs), batch_size=2), expected),
        (vqa(photos, QUESTION), expected[:2]),
        (vqa(cat, questions), expected[::2]),
    ]
    for outputs, scores in calls:
        assert [candidates[0]["score"] for candidates in outputs] == pytest.approx(scores, abs=1e-4)


def test_call_downloads_a_url_once(hub, vqa, cat):
    hub.add_repository("me/photos", {"cat.jpg": CAT.read_bytes()})
    url, expected = f"{hub.url}/me/photos/resolve/main/cat.jpg", vqa(cat, [QUESTION] * 2)
    assert vqa(url, [QUESTION] * 2) == expected and len(hub.requests) == 1
    assert vqa(f"data:image/jpeg;base64,{base64.b64encode(CAT.read_bytes()).decode()}", [QUESTION] * 2) == expected
    with pytest.raises(mutan.InputError, match=r"Cannot download .*404"):
        vqa(url + "x", QUESTION)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "needs the keys"), ({"question": " "}, "Type a question"), ({"question": "Why?", "top_k": 0}, "top_k")],
)
def test_call_raises_for_invalid_arguments(vqa, cat, arguments, message):
    with pytest.raises(mutan.InputError, match=message):
        vqa(cat, **arguments)
