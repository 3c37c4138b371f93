import itertools
import subprocess
import sys

import pytest

from mutan.storage import resolve_file, write_atomically, write_files_atomically
from tests.support.paths import ROOT

OLD = {"a.json": b"old a", "b.bin": b"old b", "dropped.bin": b"old", "added.bin": None}
NEW = {"a.json": b"new a", "b.bin": b"new b" * 1000, "dropped.bin": None, "added.bin": b""}
USER_FILES = {"notes.txt": b"1", "unfinished/a.json": b"2", ".hidden": b"3", "b.bin.partial": b"4"}

# Every file system call raises an audit event before it runs. os._exit skips all cleanup, as SIGKILL does.
KILL_AT_STEP = """
steps = iter(range({step}, -1, -1))
sys.addaudithook(lambda event, _: event.startswith(("open", "os.")) and next(steps) == 0 and os._exit(9))
"""
# A write past this limit fails midway with an OSError, as on a full disk.
LIMIT_FILE_SIZE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"


def run_in_subprocess(fault, call, directory):
    imports = "import os, sys; from pathlib import Path; from mutan.storage import *; directory = Path(sys.argv[1])"
    command = [sys.executable, "-BS", "-c", f"{imports}\n{fault}\n{call}", directory]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def create_directory(directory):
    for name, content in USER_FILES.items():
        write_atomically(directory / name, content)
    write_files_atomically(directory, OLD)
    return directory


def read_committed(directory):
    return {name: path.read_bytes() if (path := resolve_file(directory, name)).exists() else None for name in NEW}


def assert_contains_only(directory, files):
    expected = USER_FILES | {name: content for name, content in files.items() if content is not None}
    actual = {str(path.relative_to(directory)): path.is_dir() or path.read_bytes() for path in directory.rglob("*")}
    assert actual == expected | {"unfinished": True}


def test_a_kill_at_any_step_leaves_one_complete_set_and_the_next_write_cleans_up(tmp_path):
    states = []
    for step in itertools.count():
        directory = create_directory(tmp_path / str(step))
        # The second run is killed while it recovers from the first.
        for _ in range(2):
            result = run_in_subprocess(
                KILL_AT_STEP.format(step=step), f"write_files_atomically(directory, {NEW})", directory
            )
            assert result.returncode in (0, 9), result.stderr
            states.append([OLD, NEW].index(read_committed(directory)))
        write_files_atomically(directory, OLD)
        assert_contains_only(directory, OLD)
        if result.returncode == 0:
            break
    assert states == sorted(states) and min(states.count(0), states.count(1)) > len(NEW)


@pytest.mark.parametrize(
    "call", [f"write_files_atomically(directory, {NEW})", "write_atomically(directory / 'b.bin', bytes(5000))"], ids=len
)
def test_a_full_disk_leaves_the_old_files_and_no_temporary_file(tmp_path, call):
    result = run_in_subprocess(LIMIT_FILE_SIZE, call, create_directory(tmp_path))
    assert "OSError" in result.stderr
    assert_contains_only(tmp_path, OLD)


def test_a_completed_write_is_readable_without_resolve_file(tmp_path):
    write_files_atomically(create_directory(tmp_path), NEW)
    assert_contains_only(tmp_path, NEW)


def test_a_directory_with_the_name_of_a_file_fails_before_any_change(tmp_path):
    with pytest.raises(IsADirectoryError, match="unfinished"):
        write_files_atomically(create_directory(tmp_path), NEW | {"unfinished": b""})
    assert_contains_only(tmp_path, OLD)
