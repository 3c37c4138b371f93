"""The inputs and outputs of the visual-question-answering pipeline that transformers had before version 5."""

import functools
import http.client
import re
import sys
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from .answering import Answerer
from .batching import is_single_photo, is_single_question, iterate_answers, iterate_batches
from .errors import InputError

Candidates = list[dict[str, Any]]  # [{"score": ..., "answer": ...}], best first

CHUNK_PAIR_COUNT = 256  # bounds the decoded images that are taken from a generator or a data set at once
DEFAULT_TIMEOUT_SECONDS = 30
URL_PATTERN = re.compile(r"https?://|data:image/")


@dataclass(frozen=True)
class _RemoteFile:
    """Downloads when it is read, which is on a decode thread and up to the size limit of a photo."""

    url: str
    timeout: float

    def read(self, size: int) -> bytes:
        try:
            request = urllib.request.Request(self.url, headers={"User-Agent": "mutan"})
            with urllib.request.urlopen(request, timeout=self.timeout) as response:
                return response.read(size)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise InputError(f"Cannot download {self.url:.200}: {error}") from error


def run_pipeline(
    answerer: Answerer, image: Any, question: Any, top_k: int, timeout: float | None
) -> Candidates | list[Candidates]:
    """Raises the InputError of a rejected pair, as the pipeline raised its exceptions."""
    if not isinstance(top_k, Integral) or top_k < 1:
        raise InputError(f"top_k must be a positive integer, got {top_k!r}.")
    is_single = (
        isinstance(image, Mapping) if question is None else is_single_photo(image) and is_single_question(question)
    )
    create_remote_file = functools.cache(_RemoteFile)  # one object, so one download, for each URL
    rank_mask, outputs = answerer.engine.create_rank_mask(None), []
    chunk_size = sys.maxsize if isinstance(image, list | tuple) or is_single_photo(image) else CHUNK_PAIR_COUNT
    for pairs in iterate_batches(_iterate_pairs(image, question), chunk_size):
        sources = [
            create_remote_file(x, timeout or DEFAULT_TIMEOUT_SECONDS)
            if isinstance(x, str) and URL_PATTERN.match(x)
            else x
            for x, _ in pairs
        ]
        candidates = {}
        for index, result in iterate_answers(answerer, sources, [text for _, text in pairs], rank_mask, int(top_k)):
            if isinstance(result, InputError):
                raise result
            candidates[index] = [{"score": score, "answer": text} for text, score in result.top]
        outputs += [candidates[index] for index in range(len(pairs))]
    return outputs[0] if is_single else outputs


def _iterate_pairs(image: Any, question: Any) -> Iterator[tuple[Any, Any]]:
    """Several images and several questions give every combination, ordered by question."""
    images = [image] if isinstance(image, Mapping) or is_single_photo(image) else image
    if question is None:
        for item in images:
            if not (isinstance(item, Mapping) and "image" in item and "question" in item):
                raise InputError(f'Without `question`, an input needs the keys "image" and "question": {item!r:.100}')
            yield item["image"], item["question"]
    elif is_single_question(question):
        yield from ((item, question) for item in images)
    else:
        images = list(images)
        yield from ((item, text) for text in question for item in images)
