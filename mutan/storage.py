"""Atomic writes of one file, or of a set of files in a directory that also holds other files.

A set is written to a hidden staging directory, committed by renaming that directory to COMMIT_DIRECTORY, and then moved
into position file by file. `resolve_file` looks in COMMIT_DIRECTORY first, so the rename is the only visible change.
"""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

COMMIT_DIRECTORY = ".mutan-commit"
STAGING_PREFIX = ".mutan-staging-"
TOMBSTONE_SUFFIX = ".mutan-deleted"


def write_atomically(path: Path, content: bytes) -> None:
    """Create or replace `path`, and its parent directories. A reader gets the old content or the new, never a part."""
    with open_atomically(path) as file:
        file.write(content)


@contextlib.contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """`write_atomically` as a stream. `path` changes only if the block ends without an exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = _make_staging_path(path.parent)
    try:
        with _open_durably(temporary_path) as file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_files_atomically(directory: Path, files: Mapping[str, bytes | None]) -> None:
    """Write all `files` into `directory`, or none. A content of None deletes that file as part of the same change.

    Readers must use `resolve_file`. What an interrupted call left is completed or removed by the next one.
    """
    directory.mkdir(parents=True, exist_ok=True)
    for name in files:
        if (directory / name).is_dir():  # would fail after the commit, which cannot be undone
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(directory / name))
    _apply_commit(directory)
    for stale_directory in list(directory.glob(f"{STAGING_PREFIX}*/")):
        # The rename keeps a concurrent writer from committing a half-deleted directory.
        shutil.rmtree(stale_directory.rename(_make_staging_path(directory)))

    staging_directory = _make_staging_path(directory)
    staging_directory.mkdir()
    try:
        for name, content in files.items():
            with _open_durably(staging_directory / (name + TOMBSTONE_SUFFIX if content is None else name)) as file:
                file.write(content or b"")
        staging_directory.rename(directory / COMMIT_DIRECTORY)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
    _apply_commit(directory)


def resolve_file(directory: Path, name: str) -> Path:
    """Return the path of the committed version of `name`. The path does not exist if there is no such version."""
    pending_path = directory / COMMIT_DIRECTORY / name
    if pending_path.exists() or pending_path.with_name(name + TOMBSTONE_SUFFIX).exists():
        return pending_path
    return directory / name


def _make_staging_path(directory: Path) -> Path:
    return directory / f"{STAGING_PREFIX}{uuid.uuid4().hex}"


@contextlib.contextmanager
def _open_durably(path: Path) -> Iterator[BinaryIO]:
    """The yielded file does not own its descriptor, so a wrapper may close it before the sync."""
    with path.open("xb", buffering=0) as raw_file:
        with open(raw_file.fileno(), "wb", closefd=False) as file:
            yield file
        os.fsync(raw_file.fileno())


def _apply_commit(directory: Path) -> None:
    """Move the committed files into `directory`. Idempotent, so that it can be repeated after an interruption."""
    commit_directory = directory / COMMIT_DIRECTORY
    if not commit_directory.is_dir():
        return
    for path in list(commit_directory.iterdir()):
        if path.name.endswith(TOMBSTONE_SUFFIX):
            (directory / path.name.removesuffix(TOMBSTONE_SUFFIX)).unlink(missing_ok=True)
            path.unlink()
        else:
            path.replace(directory / path.name)
    commit_directory.rmdir()
