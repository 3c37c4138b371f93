"""Keeps exported ONNX graphs on disk. An export takes about as long as importing torch."""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

from huggingface_hub import constants

from ..storage import write_atomically

MAX_ENTRY_COUNT = 4
MEMBER_NAME = "graph.onnx"


def load_or_export_graph(inputs: Iterable[bytes | memoryview], export_graph: Callable[[], bytes]) -> bytes:
    """The result of `export_graph`, which must depend only on `inputs`. A damaged or read-only cache is ignored."""
    digest = hashlib.sha256()
    for content in inputs:
        digest.update(content)
    path = Path(constants.HF_ASSETS_CACHE, "mutan", "int8", "graphs", f"{digest.hexdigest()}.zip")
    with contextlib.suppress(OSError, EOFError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        graph = archive.read(MEMBER_NAME)  # verifies the CRC
        with contextlib.suppress(OSError):
            path.touch()  # the least recently used entries are deleted first
        return graph
    graph, buffer = export_graph(), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(MEMBER_NAME, graph)
    with contextlib.suppress(OSError):
        write_atomically(path, buffer.getvalue())
        for stale_path in sorted(path.parent.glob("*.zip"), key=lambda entry: entry.stat().st_mtime)[:-MAX_ENTRY_COUNT]:
            stale_path.unlink()
    return graph
