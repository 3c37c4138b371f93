"""Pretrained vectors for words and answers, from CLIP's text tower and MiniLM's word pieces."""

from collections.abc import Sequence

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from ..backbone import BackboneConfig
from ..device import get_fastest_float_dtype
from ..hub import download_file

MINILM_REPO, MINILM_REVISION = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
CLIP_CONTEXT_LENGTH = 77


class TextEmbedder:
    def __init__(self, backbone: BackboneConfig, device: torch.device) -> None:
        self.backbone, self.device = backbone, device
        self.clip_tokenizer = _load_tokenizer(backbone.repo, backbone.revision)
        self.clip_tokenizer.enable_truncation(CLIP_CONTEXT_LENGTH)
        self.minilm_tokenizer = _load_tokenizer(MINILM_REPO, MINILM_REVISION)

    @torch.no_grad()
    def embed_with_clip(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors of "a photo of TEXT"."""
        import open_clip

        with torch.device("meta"):
            clip = open_clip.CLIP(**{**open_clip.get_model_config("RN50"), "quick_gelu": True})
        file = download_file(self.backbone.repo, "open_clip_model.safetensors", self.backbone.revision)
        clip.load_state_dict(load_file(file), assign=True)
        del clip.visual, clip.attn_mask
        positions = clip.eval().to(self.device, get_fastest_float_dtype(self.device)).positional_embedding.data
        vectors = []
        for start in tqdm(range(0, len(texts), 256), "Word vectors", unit="batch", delay=2):
            encodings = self.clip_tokenizer.encode_batch([f"a photo of {text}" for text in texts[start : start + 256]])
            token_ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(e.ids) for e in encodings], batch_first=True)
            length = token_ids.shape[1]  # the tower is causal, so its context can end at the longest text
            clip.positional_embedding.data = positions[:length]
            clip.attn_mask = positions.new_full((length, length), -torch.inf).triu(1)
            vectors.append(clip.encode_text(token_ids.to(self.device)))
        return F.normalize(torch.cat(vectors).float().cpu(), dim=-1)

    def embed_with_minilm(self, words: Sequence[str]) -> Tensor:
        """Unit vectors: the mean embedding of each word's pieces."""
        tensors = load_file(download_file(MINILM_REPO, "model.safetensors", MINILM_REVISION))
        encodings = self.minilm_tokenizer.encode_batch(list(words), add_special_tokens=False)
        table = tensors["embeddings.word_embeddings.weight"]
        return F.normalize(torch.stack([table[encoding.ids].mean(0) for encoding in encodings]), dim=-1)

    def list_common_words(self) -> list[str]:
        """English words that are a single token in both models, most frequent first."""
        minilm_tokens = self.minilm_tokenizer.get_vocab()
        clip_tokens = sorted(self.clip_tokenizer.get_vocab().items(), key=lambda item: item[1])
        words = (token.removesuffix("</w>") for token, _ in clip_tokens if token.endswith("</w>"))
        return [word for word in words if word in minilm_tokens and len(word) > 3 and word.isascii() and word.isalpha()]


def _load_tokenizer(repo: str, revision: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(download_file(repo, "tokenizer.json", revision)))
    tokenizer.no_padding()
    return tokenizer
