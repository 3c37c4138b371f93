"""Answers many pairs of a photo and a question: decodes on worker threads, and batches the work on the device."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from .answer import Answer
from .answering import TOP_ANSWER_COUNT, Answerer, ValidatedQuestion
from .engine import Engine, Photo, ResizedImage
from .errors import InputError
from .image import PhotoSource, open_photo

T = TypeVar("T")
MAX_DECODE_THREADS = 8  # each may hold one full-size image
QUESTION_CACHE_SIZE = 1024  # a table often asks the same questions about every photo


def is_single_question(value: object) -> bool:
    """Anything but a collection counts, so that the parser reports its type."""
    return isinstance(value, str | bytes) or not np.iterable(value)


def is_single_photo(value: object) -> bool:
    return is_single_question(value) or hasattr(value, "read") or getattr(value, "ndim", None) in (2, 3)


def broadcast_pairs(photos: Any, questions: Any) -> tuple[list[Photo | PhotoSource], list[str]]:
    """Two lists of equal length. A single photo or question is repeated."""
    if is_single_question(questions):
        photos = [photos] if is_single_photo(photos) else list(photos)
        return photos, [questions] * len(photos)
    questions = list(questions)
    photos = [photos] * len(questions) if is_single_photo(photos) else list(photos)
    if len(photos) != len(questions):
        raise InputError(f"photos and questions must have the same length, got {len(photos):,} and {len(questions):,}.")
    return photos, questions


def iterate_answers(
    answerer: Answerer,
    sources: Sequence[Photo | PhotoSource],
    questions: Sequence[str],
    rank_mask: Tensor,
    top_count: int = TOP_ANSWER_COUNT,
) -> Iterator[tuple[int, Answer | InputError]]:
    """Yields each pair's index and result, grouped by photo, so a photo is encoded once and held only briefly."""
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, source in enumerate(sources):
        groups[os.fspath(source) if isinstance(source, str | bytes | os.PathLike) else id(source)].append(index)
    photos = _iterate_photos(answerer.engine, [sources[indices[0]] for indices in groups.values()])
    items = ((index, photo) for indices, photo in zip(groups.values(), photos, strict=True) for index in indices)
    prepare_cached = lru_cache(QUESTION_CACHE_SIZE)(partial(answerer.prepare_question, photo=None, rank_mask=rank_mask))
    for batch in iterate_batches(items, answerer.engine.question_batch_size):
        pairs = {}
        for index, photo in batch:
            prepare_question: Callable[[str], ValidatedQuestion] = prepare_cached
            if answerer.engine.model.adapter or not isinstance(questions[index], str):  # only an adapter uses `photo`
                prepare_question = partial(answerer.prepare_question, photo=photo, rank_mask=rank_mask)
            if isinstance(question := _catch_input_error(prepare_question, questions[index]), InputError):
                yield index, question
            elif isinstance(photo, InputError):
                yield index, photo
            else:
                pairs[index] = photo, question
        yield from zip(pairs, answerer.answer_pairs(list(pairs.values()), rank_mask, top_count), strict=True)


def iterate_batches(items: Iterable[T], batch_size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, batch_size)):
        yield batch


def _iterate_photos(engine: Engine, sources: Sequence[Photo | PhotoSource]) -> Iterator[Photo | InputError]:
    for batch in iterate_batches(_iterate_decoded(engine, sources), engine.image_batch_size):
        photos = iter(engine.encode_batch([item for item in batch if isinstance(item, ResizedImage)]))
        yield from (next(photos) if isinstance(item, ResizedImage) else item for item in batch)


def _iterate_decoded(
    engine: Engine, sources: Sequence[Photo | PhotoSource]
) -> Iterator[Photo | ResizedImage | InputError]:
    """Decodes a bounded number of photos ahead of the consumer."""

    def decode_photo(source: Photo | PhotoSource) -> Photo | ResizedImage:
        return engine.check_owner(source) if isinstance(source, Photo) else engine.resize_image(open_photo(source))

    thread_count = min(MAX_DECODE_THREADS, torch.get_num_threads())
    pending: deque[Future[Photo | ResizedImage | InputError]] = deque()
    with ThreadPoolExecutor(thread_count) as executor:
        for source in sources:
            pending.append(executor.submit(_catch_input_error, decode_photo, source))
            if len(pending) > 2 * engine.image_batch_size + thread_count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _catch_input_error(function: Callable[[Any], T], argument: Any) -> T | InputError:
    """The returned error has no traceback or cause, whose frames would keep the file's content alive."""
    try:
        return function(argument)
    except InputError as error:
        return InputError(*error.args)
