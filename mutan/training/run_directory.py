"""The resumable state of a run, kept in a hidden subdirectory of its output directory until the run ends."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterable

from ..checkpoint import CONFIG_FILE, Checkpoint, check_no_checkpoint_files
from ..errors import InputError
from ..storage import resolve_file, write_atomically
from .config import RunConfig
from .data.records import Row

DIRECTORY_NAME, FINGERPRINT_FILE = ".mutan-run", "run.sha256"


def load_warm_start(source: str | None) -> Checkpoint:
    """The checkpoint without its adapter rank, whose keys are valid only while the other weights stay frozen."""
    checkpoint = Checkpoint.load(source)
    if adapter := checkpoint.model.adapter:
        warning = "Training every weight drops the adapter rank of {} ({:,} rows). Adapt the result to restore them."
        print(warning.format(source, int((~adapter.row_is_paraphrase).sum())), file=sys.stderr)
        checkpoint.model.adapter = None
        del checkpoint.ranks[checkpoint.model.rank :]
    return checkpoint


class RunDirectory:
    """Refuses to overwrite a checkpoint's files, and to resume a run that had other data or options."""

    def __init__(self, config: RunConfig, rows: Iterable[Row], image_names: Iterable[str] = ()) -> None:
        self.output_directory = config.output_directory
        self.path = self.output_directory / DIRECTORY_NAME
        self.state_file = self.path / "state.safetensors"
        check_no_checkpoint_files(self.output_directory, "--out")

        digest = hashlib.sha256(f"{config!r}{list(image_names)}".encode())
        for row in rows:
            digest.update(f"{row.image!r}{row.question!r}{row.target}".encode())
        fingerprint, fingerprint_file = digest.hexdigest().encode(), self.path / FINGERPRINT_FILE
        if not fingerprint_file.exists():
            if any(self.path.glob("[!.]*")):
                raise InputError(f"{self.path} was not created by mutan. Move it, or use another --out.")
        elif fingerprint_file.read_bytes() != fingerprint and self._has_initial_checkpoint():
            raise InputError(f"{self.path} is from a run with other data or options. Repeat those, or delete it.")
        write_atomically(fingerprint_file, fingerprint)

    def load_initial_checkpoint(self, create_checkpoint: Callable[[], Checkpoint]) -> Checkpoint:
        """The weights at step 0. `create_checkpoint` is called by the first attempt only."""
        if not self._has_initial_checkpoint():
            create_checkpoint().save(self.path)
        return Checkpoint.load(self.path)

    def complete_run(self, checkpoint: Checkpoint) -> None:
        """Saves `checkpoint` to the output directory and deletes the run's state."""
        check_no_checkpoint_files(self.output_directory, "--out")  # files may have appeared during the run
        checkpoint.save(self.output_directory)
        shutil.rmtree(self.path)

    def _has_initial_checkpoint(self) -> bool:
        return resolve_file(self.path, CONFIG_FILE).exists()
