"""The machine code that NVIDIA's driver made of some PTX. No API gives it, but the run's own compile cache has it."""

import os
import re
from functools import cache
from pathlib import Path

ELF = b"\x7fELF"


def _key(text: bytes) -> int:
    return hash(tuple(re.findall(rb"\.version [^\0]*", text)))


@cache
def _assembled_from(entry: Path) -> int | None:
    """An entry has the PTX and the assembler's options, and then the cubin."""
    key, elf, _ = entry.read_bytes().partition(ELF)
    return _key(key) if elf else None


def assembled(ptx: bytes) -> bytes:
    """Nothing if the cache is off, has another layout, or has this PTX under several options."""
    wanted = _key(ptx)
    entries = [path for path in Path(os.environ["CUDA_CACHE_PATH"]).glob("?/?/*") if _assembled_from(path) == wanted]
    return ELF + entries[0].read_bytes().partition(ELF)[2] if len(entries) == 1 else b""
