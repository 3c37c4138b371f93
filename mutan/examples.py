"""Reads an examples directory: photos, and an optional examples.json with their order, questions and credits."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from PIL import Image
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from .errors import InputError
from .image import find_photos, open_photo, resolve_photo_name

INDEX_FILE = "examples.json"
DEFAULT_QUESTIONS = ["What is this?", "Where is this?", "How many people are there?", "Is this indoors or outdoors?"]


@dataclass(frozen=True)
class Example:
    image: Image.Image
    questions: list[str]
    credit: str
    short_name: str | None  # a second name that links may use, such as "cat" for "pets/cat.jpg"


class _IndexEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    questions: list[str] = []
    credit: str = ""


def read_examples(directory: str | os.PathLike[str]) -> dict[str, Example]:
    """Return the photos that examples.json lists, in its order, or else every photo in `directory` and below it.

    A key is the photo's relative path, such as "pets/cat.jpg", so it does not depend on the other photos.
    """
    directory = Path(directory)
    if (directory / INDEX_FILE).exists():
        entries = _read_index(directory / INDEX_FILE)
        paths = {name: directory / resolve_photo_name(directory, name) for name in entries}
    else:
        paths = {_get_relative_name(path, directory): path for path in find_photos(directory)}
        entries = dict.fromkeys(paths, _IndexEntry())
    images = {name: _open_example(path) for name, path in paths.items()}
    short_names = _assign_short_names(paths)
    return {
        name: Example(images[name], entry.questions or DEFAULT_QUESTIONS, entry.credit, short_names[name])
        for name, entry in entries.items()
    }


def _read_index(path: Path) -> dict[str, _IndexEntry]:
    try:
        content = path.read_bytes()
        entries = TypeAdapter(dict[str, _IndexEntry]).validate_json(content.decode(json.detect_encoding(content)))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = " → ".join(map(str, first_error["loc"])) or "the top level"
        raise InputError(f"{path}, at {location}: {first_error['msg']}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} must be saved as UTF-8: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not entries:
        raise InputError(f"{path} lists no photos.")
    for name in entries:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InputError(f"{path}: a key must be a relative path inside {path.parent}, got {name!r}.")
    return {str(PurePosixPath(name)): entry for name, entry in entries.items()}


def _get_relative_name(path: Path, directory: Path) -> str:
    """Percent-encode the bytes that are not valid UTF-8. Python holds them as surrogates, which no page can contain."""
    name = path.relative_to(directory).as_posix()
    return re.sub("[\udc80-\udcff]", lambda match: quote(match[0], errors="surrogateescape"), name)


def _open_example(path: Path) -> Image.Image:
    try:
        return open_photo(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _assign_short_names(paths: dict[str, Path]) -> dict[str, str | None]:
    """Give each photo its stem, or else its file name, if that is free. The oldest file keeps a contested name."""
    short_names: dict[str, str | None] = {}
    for name in sorted(paths, key=lambda name: paths[name].stat().st_ctime_ns):
        candidates = (PurePosixPath(name).stem, PurePosixPath(name).name)
        short_names[name] = next((c for c in candidates if c not in paths and c not in short_names.values()), None)
    return short_names
