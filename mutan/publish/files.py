"""Collects the files of a model repository or of a Space."""

import io
import json
from pathlib import Path

from huggingface_hub import RepoCard
from huggingface_hub.errors import RemoteEntryNotFoundError

from .. import layout
from ..checkpoint import HUB_ID_PATTERN, Checkpoint, list_checkpoint_files, resolve_checkpoint_directory, resolve_source
from ..errors import WeightsError
from ..examples import INDEX_FILE, read_examples
from ..hub import DEFAULT_HUB_OPTIONS, HubOptions, download_file

Files = dict[str, bytes]  # content by path in the repository

CARD_FILE, LICENSE_FILE = "README.md", "LICENSE"
# A Space runs only the app. The last two exist in an installed wheel.
EXCLUDED_FROM_SPACE = ("__main__.py", "cli.py", "publish", "tables", "training", "weights", "space")
SPACE_CARD_TEXT = """
# Ask a photo

Visual question answering with MUTAN. Published with `mutan publish space`.

The code is under the [MIT licence](LICENSE). That licence does not cover [the weights](weights).
"""


def collect_weight_files(source: str | None) -> Files:
    """Return the checkpoint at `source`, with its model card and licence if it has them."""
    directory = resolve_checkpoint_directory(source := resolve_source(source))
    Checkpoint.load(directory)  # raises WeightsError, so that unloadable weights are never published
    files = {name: path.read_bytes() for name, path in list_checkpoint_files(directory).items()}
    return files | _read_documents(source)


def serialize_weight_files(checkpoint: Checkpoint) -> Files:
    """Return `checkpoint` as it is in memory, with the model card and licence of its source."""
    source, hub_options = checkpoint.source, checkpoint.backbone.hub_options
    return checkpoint.serialize() | (_read_documents(source, hub_options) if source else {})


def collect_space_files(source: str | None, examples_directory: Path | None) -> Files:
    """Return the app, the inference code and the checkpoint at `source`."""
    files = _read_package(layout.PACKAGE, "mutan", EXCLUDED_FROM_SPACE)
    files |= _read_package(layout.DEMO, "demo", ("photos",) if examples_directory else ())
    if examples_directory:
        files |= {f"demo/photos/{name}": content for name, content in _encode_examples(examples_directory).items()}
    files |= {f"weights/{name}": content for name, content in collect_weight_files(source).items()}
    files |= {name: (layout.PROJECT_ROOT / name).read_bytes() for name in ("app.py", "requirements.txt", LICENSE_FILE)}
    front_matter = RepoCard.load(layout.PROJECT_ROOT / CARD_FILE).data
    if files.get(f"weights/{LICENSE_FILE}") != (layout.WEIGHTS / LICENSE_FILE).read_bytes():
        front_matter["license_name"] = "mit-code-separate-weights-terms"  # the default names the shipped weights' terms
    return files | {CARD_FILE: f"---\n{front_matter.to_yaml()}\n---\n{SPACE_CARD_TEXT}".encode()}


def _read_documents(source: str, hub_options: HubOptions = DEFAULT_HUB_OPTIONS) -> Files:
    """Read the model card and the licence of a directory or Hub id, where they exist."""
    hub_id, documents = HUB_ID_PATTERN.fullmatch(source), {}
    for name in (CARD_FILE, LICENSE_FILE):
        try:
            path = download_file(hub_id[1], name, hub_id[2], hub_options) if hub_id else Path(source, name)
        except WeightsError as error:
            if isinstance(error.__cause__, RemoteEntryNotFoundError):
                continue
            raise
        if path.is_file():
            documents[name] = path.read_bytes()
    return documents


def _read_package(directory: Path, prefix: str, excluded: tuple[str, ...]) -> Files:
    """Read every file below `directory`, except hidden files, bytecode and the `excluded` top-level entries."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {
        f"{prefix}/{path.as_posix()}": (directory / path).read_bytes()
        for path in paths
        if path.parts[0] not in excluded and not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


def _encode_examples(directory: Path) -> Files:
    """Re-encode each photo as JPEG under its own name, which drops its GPS tags and other metadata."""
    examples = read_examples(directory)
    index = {name: {"questions": example.questions, "credit": example.credit} for name, example in examples.items()}
    files = {INDEX_FILE: json.dumps(index, indent=2, ensure_ascii=False).encode()}
    for name, example in examples.items():
        example.image.save(buffer := io.BytesIO(), "JPEG", quality=92)
        files[name] = buffer.getvalue()
    return files
