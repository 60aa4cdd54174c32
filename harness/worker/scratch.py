"""What one worker of a run leaves for the later ones, in a folder that ends with the run."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from harness.files import save

SCRATCH = "GPU_HARNESS_SCRATCH"


def folder() -> Path:
    return Path(os.environ[SCRATCH])


def once(key: object, compute: Callable[[], bytes]) -> bytes:
    """Compute in the first worker that asks, and reuse in the others."""
    path = folder() / hashlib.sha256(repr(key).encode()).hexdigest()
    if not path.exists():
        save(path, compute())
    return path.read_bytes()


def checked_once(key: object, check: Callable[[], float]) -> float:
    """`check` gives a result's error or raises, so only a result that passed is remembered."""
    return float(once(key, lambda: str(check()).encode()))
