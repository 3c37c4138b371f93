"""The server's batching, which is on only with CUDA. These tests also force it on for the CPU."""

import asyncio
import threading

import pytest
import torch

import mutan
from demo import image_batcher, inference_service
from demo.inference_service import InferenceService
from tests.support.paths import CAT, COFFEE

QUESTION = "What is this?"
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def create_service(vqa):
    service = InferenceService(vqa)
    service.batcher = service.batcher or image_batcher.ImageBatcher(vqa, service.image_executor.run)
    return service


async def encode_concurrently(service, contents):
    """All uploads are pending before the first batch starts."""
    release = threading.Event()
    blocker = asyncio.create_task(service.image_executor.run(release.wait))
    uploads = [service.encode_upload(f"{index}", lambda data=data: data) for index, data in enumerate(contents)]
    results = asyncio.gather(*uploads, return_exceptions=True)
    await asyncio.sleep(0)  # each task runs up to its first await
    release.set()
    await blocker
    return await results


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_cuda)])
def test_other_images_in_a_batch_change_no_answer(vqa, device, monkeypatch):
    vqa = vqa if device == "cpu" else mutan.load(device=device)
    image_counts, encode_batch = [], vqa.engine.encode_batch
    monkeypatch.setattr(
        vqa.engine, "encode_batch", lambda images, size: image_counts.append(len(images)) or encode_batch(images, size)
    )
    cat, coffee, service = CAT.read_bytes(), COFFEE.read_bytes(), create_service(vqa)
    first, other, error, later, alone = asyncio.run(encode_concurrently(service, [cat, coffee, b"text", cat, cat]))
    assert image_counts == [3, 1]
    assert isinstance(error, mutan.InputError) and "not a photo" in str(error)
    expected = vqa.ask(alone.photo, QUESTION)
    assert vqa.ask(first.photo, QUESTION) == vqa.ask(later.photo, QUESTION) == expected
    assert expected.text == "cat" != vqa.ask(other.photo, QUESTION).text
    assert first.preview == alone.preview != other.preview and service.get_cached("1") is other


def test_a_rejected_upload_is_not_encoded(vqa, monkeypatch):
    monkeypatch.setattr(inference_service, "MAX_PENDING_JOBS", 2)
    batches = []
    monkeypatch.setattr(vqa.engine, "encode_batch", lambda images, size: batches.append(images) or images)
    _, rejected = asyncio.run(encode_concurrently(create_service(vqa), [CAT.read_bytes(), COFFEE.read_bytes()]))
    assert str(rejected) == inference_service.BUSY_MESSAGE and list(map(len, batches)) == [1]
