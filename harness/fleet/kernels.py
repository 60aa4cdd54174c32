"""The files of a user's kernel pair, to send with a job."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.declare.sources import INCLUDE
from harness.files import read_bytes
from harness.suites.catalog import Ref


def pack(refs: Iterable[Ref]) -> dict[str, bytes]:
    """Declarations, their sources and what those include, by absolute path."""
    files: dict[str, bytes] = {}

    def add(path: Path) -> None:
        if (name := os.path.normpath(path)) not in files:
            files[name] = read_bytes(path)
            for wanted in INCLUDE.findall(files[name].decode("utf-8-sig", "replace")):
                if (path.parent / wanted).is_file():
                    add(path.parent / wanted)

    for ref in refs:
        for path in filter(None, (Path(ref.path), ref.benchmark.opencl, ref.benchmark.cuda)):
            add(path)
    return files
