"""Pauses the cyclic garbage collector, which takes a quarter of the time of importing torch and loading a model."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Objects that exist afterwards move to the oldest generation, so that resuming does not scan them all."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # unfreezing would undo the caller's own gc.freeze()
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
