"""The JSON Lines file that `mutan label` appends to, and resumes from."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...storage import write_atomically
from ...tables.reader import parse_suffix, read_records
from ...tables.writer import DELIMITER_BY_SUFFIX

HASH_KEY = "image_hash"


def prepare_label_file(path: Path, image_hashes: Mapping[str, str]) -> set[str]:
    """Returns the names of the images that have current rows in `path`.

    Rows whose hash differs from `image_hashes` describe a replaced image. A user may have edited them, so they are
    moved to a sibling file and not deleted.
    """
    suffix, is_gzipped = parse_suffix(path)
    if suffix in DELIMITER_BY_SUFFIX:
        raise InputError(f"--out {path} must be JSON Lines, which a stopped run can append to. End its name in .jsonl.")
    if is_gzipped:
        raise InputError(f"--out {path} must be plain text. Name it {path.stem}, and compress it afterwards.")
    if not path.exists():
        return set()
    content = path.read_bytes()
    last_line = content[content.rfind(b"\n") + 1 :]
    # A full disk or a power failure can leave half a row.
    if last_line.startswith(b'{"image"'[: len(last_line)]) and last_line.count(b"{") > last_line.count(b"}"):
        with path.open("r+b") as file:
            file.truncate(len(content) - len(last_line))

    current: list[dict[str, Any]] = []
    stale: list[dict[str, Any]] = []
    for location, record in read_records(path, allow_csv=False):
        if not isinstance(record.get("image"), str):
            raise InputError(f'--out must be a label file, but {location} has no "image". Use another name.')
        image_hash = image_hashes.get(record["image"])
        (stale if image_hash and record.get(HASH_KEY, image_hash) != image_hash else current).append(record)
    if stale:
        append_records(stale_path := path.with_name(f"{path.name}.stale"), stale)
        write_atomically(path, _serialize_records(current))
        print(f"Moved {len(stale):,} rows of replaced photos to {stale_path}.")
    relabeled = {record["image"] for record in stale} - {record["image"] for record in current if HASH_KEY in record}
    return {record["image"] for record in current} - relabeled


def append_records(path: Path, records: Iterable[dict[str, Any]]) -> None:
    """Appends with a single write, so an interrupted run leaves complete images."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        separator = b"" if file.read() in (b"", b"\n") else b"\n"
        file.write(separator + _serialize_records(records))


def _serialize_records(records: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()
