"""Hands a VQA to another process. Its sessions, packed weights and graphs cannot be pickled, so it is built again."""

import os
import tempfile
import uuid
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from .checkpoint import Checkpoint
from .device import resolve_device
from .hub import HubOptions

if TYPE_CHECKING:
    from .vqa import VQA

if hasattr(os, "register_at_fork"):  # in a forked child, OpenMP would wait forever for the parent's threads
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@dataclass(frozen=True)
class VQAState:
    """Self-contained, so the receiver needs no access to the sender's files. It never holds a token."""

    files: dict[str, bytes] = field(compare=False, repr=False)  # the serialized checkpoint
    device: str
    precision: str | None
    cache_directory: str | os.PathLike[str] | None
    identifier: uuid.UUID = field(default_factory=uuid.uuid4)


@lru_cache(2)
def restore_vqa(vqa_class: type["VQA"], state: VQAState, uses_cuda_graphs: bool) -> "VQA":
    """Cached, because a process pool sends the model again with each task."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        for name, content in state.files.items():
            Path(directory, name).write_bytes(content)
        checkpoint = Checkpoint.load(directory, HubOptions(cache_directory=state.cache_directory))
    checkpoint.source = None
    vqa = vqa_class(checkpoint, resolve_device(state.device), state.precision)
    if uses_cuda_graphs:
        vqa.enable_cuda_graphs()
    return vqa
