"""The baseline models. Each is a function from a JPEG and a question to an answer, in eager PyTorch.

`python -m benchmarks.peers` serves BLIP as a plain Gradio demo.
"""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import Image
from torch import nn

from mutan.device import get_fastest_float_dtype, resolve_device
from mutan.fusion import MutanFusion
from mutan.preprocessing import preprocess_image

BLIP_REPO = "Salesforce/blip-vqa-base"
BLIP_REVISION = "787b3d35d57e49572baabd22884b3d5a05acf072"
VILT_ANSWER_COUNT = 3129
Peer = Callable[[bytes | Image.Image, str], str | int]  # with random weights, the result is the answer's index


class Blip:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        from transformers import BlipForQuestionAnswering, BlipProcessor

        self._processor: Any = BlipProcessor.from_pretrained(BLIP_REPO, revision=BLIP_REVISION)
        model: Any = BlipForQuestionAnswering.from_pretrained(BLIP_REPO, revision=BLIP_REVISION)
        self._model, self._device = _convert_model(model.to(device), dtype), device

    def __call__(self, photo: bytes | Image.Image, question: str) -> str:
        return self.answer_batch([photo], [question])[0]

    @torch.inference_mode()
    def answer_batch(self, photos: Sequence[bytes | Image.Image], questions: list[str]) -> list[str]:
        """Asks every question about each photo in one batch, and encodes each photo only once."""

        def repeat_for_each_question(module: Any, inputs: Any, outputs: Any) -> tuple[torch.Tensor]:
            return (outputs[0].repeat_interleave(len(questions), 0),)

        images, texts = list(map(_decode_image, photos)), questions * len(photos)
        inputs = self._processor(images, texts, padding=True, return_tensors="pt").to(self._device, self._model.dtype)
        with self._model.vision_model.register_forward_hook(repeat_for_each_question):
            token_ids = self._model.generate(**inputs, max_new_tokens=10)
        return self._processor.batch_decode(token_ids, skip_special_tokens=True)


def create_vilt(device: torch.device, dtype: torch.dtype) -> Peer:
    """ViLT-B/32 at 384×512, with random weights. Its tokenizer is BERT's, as BLIP's is."""
    from transformers import AutoTokenizer, ViltConfig, ViltForQuestionAnswering, ViltImageProcessor

    with device:
        model: Any = ViltForQuestionAnswering(ViltConfig(id2label=dict.fromkeys(range(VILT_ANSWER_COUNT), "")))
    model = _convert_model(model.eval(), dtype)
    processor, tokenizer = ViltImageProcessor(), AutoTokenizer.from_pretrained(BLIP_REPO, revision=BLIP_REVISION)

    @torch.inference_mode()
    def predict_answer(photo: bytes | Image.Image, question: str) -> int:
        pixels = processor(_decode_image(photo), return_tensors="pt").to(device, model.dtype)
        return model(**pixels, **tokenizer(question, return_tensors="pt").to(device)).logits.argmax().item()

    return predict_answer


def create_paper_mutan(device: torch.device, dtype: torch.dtype) -> Peer:
    """MUTAN at the paper's sizes, with random weights: ResNet-152 at 448 in `dtype`, a GRU of 2,400, two glimpses."""
    from torchvision.models import resnet152

    with device:
        resnet = nn.Sequential(*list(resnet152().children())[:-2]).to(dtype).eval()
        embedding, gru = nn.Embedding(10_000, 620), nn.GRU(620, 2400)
        attention, fusion = MutanFusion(2400, 2048, 2, (310, 310, 510), 5), MutanFusion(2400, 4096, 2000)

    @torch.inference_mode()
    def predict_answer(photo: bytes | Image.Image, question: str) -> int:
        pixels = preprocess_image(_decode_image(photo), (448, 448))[None].to(device, dtype)
        regions = resnet(pixels)[0].flatten(1).T.float()
        q = gru(embedding(torch.arange(len(question.split()), device=device)))[1][0]
        return fusion(q, (attention(q, regions).softmax(0).T @ regions).flatten()).argmax().item()

    return predict_answer


PEER_FACTORIES: dict[str, Callable[[torch.device, torch.dtype], Peer]] = {
    "blip": Blip,
    "vilt": create_vilt,
    "paper": create_paper_mutan,
}


def list_peer_dtypes(name: str, device: torch.device) -> list[torch.dtype]:
    """fp32, the device's fastest float type, and on a CPU int8 for the transformers, which are mostly linear layers."""
    dtypes = list(dict.fromkeys([torch.float32, get_fastest_float_dtype(device)]))
    return [*dtypes, torch.qint8] if device.type == "cpu" and name != "paper" else dtypes


def _convert_model(model: Any, dtype: torch.dtype) -> Any:
    if dtype != torch.qint8:
        return model.to(dtype)
    with warnings.catch_warnings(action="ignore"):  # deprecated, but torch has no other int8 without a compiler
        return torch.ao.quantization.quantize_dynamic(model, {nn.Linear}, inplace=True)


def _decode_image(photo: bytes | Image.Image) -> Image.Image:
    return Image.open(io.BytesIO(photo)).convert("RGB") if isinstance(photo, bytes) else photo


def serve_blip() -> None:
    import gradio as gr

    device = resolve_device()
    peer = Blip(device, get_fastest_float_dtype(device))
    gr.Interface(peer, [gr.Image(type="pil"), "text"], "text", api_name="ask", analytics_enabled=False).launch()


if __name__ == "__main__":
    serve_blip()
