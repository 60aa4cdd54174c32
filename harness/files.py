"""Reading and writing files, with a message for each way in which it can fail."""

import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LARGEST_FILE = 256 * 2**20
ROOM_NEEDED = 16 * 2**20
ENCODED = re.compile(r"\.(txt|[ct]sv|json|mtx|npz|gz|zip|h5|mat|pkl|pt|png|jpe?g|bmp|tiff?|p[gp]m|exr|wav)")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a missing permission into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def save(path: Path, content: bytes) -> None:
    """Write a whole file. If that fails, a file already at `path` stays as it was."""
    draft = path.parent / f".{secrets.token_hex(8)}.tmp"
    with writing(path):
        # A link or a device, such as /dev/stdout, must stay what it is.
        if path.is_symlink() or (path.exists() and not path.is_file()):
            path.write_bytes(content)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def spare(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that would replace an input or a stored run, which may be beyond measuring again."""
    if output.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"writing {output} would overwrite an input")
    twin = output.suffix == ".csv" and (output.parent / f"{output.stem}.jsonl").exists()
    if output.suffix == ".jsonl" or twin:
        raise InputError(f"the name {output} belongs to a stored run; choose another")


def prepare_folder(folder: Path) -> None:
    """Fail now, before any measuring, if a run could not be stored here."""
    if folder.is_file() or (folder.suffix in (".jsonl", ".csv") and not folder.exists()):
        raise InputError(f"{folder} names a file, where a folder is needed")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        probe = folder / f".{secrets.token_hex(8)}.tmp"
        probe.touch()
        probe.unlink()
        if shutil.disk_usage(folder).free < ROOM_NEEDED:
            raise InputError(f"cannot write {folder}: the disk has less than 16 MiB free")


def read_bytes(path: Path, limit: int = LARGEST_FILE) -> bytes:
    try:
        with path.open("rb") as file:
            content = b"" if path.stat().st_size > limit else file.read(limit + 1)
            if max(len(content), path.stat().st_size) > limit:
                raise InputError(f"{path} is larger than the limit of {limit >> 20} MiB")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return content


def read_array(path: Path, dtype: "np.dtype[Any]") -> "NDArray[Any]":
    """A .npy file, or any other as raw elements of `dtype`. It is mapped, not read."""
    import numpy as np

    suffix = path.suffix.lower()
    if ENCODED.fullmatch(suffix):
        raise InputError(f"cannot read {path}: it is neither .npy nor raw elements, so load it in `data` yourself")
    try:
        found: NDArray[Any] = np.load(path, "r") if suffix == ".npy" else np.memmap(path, dtype, "r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path} as {dtype}: {getattr(error, 'strerror', error)}") from None
    return found
