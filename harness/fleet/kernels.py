"""The files of a user's kernel pair, to send with a job."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.declare.ref import in_file
from harness.declare.sources import INCLUDE
from harness.files import read_bytes
from harness.runs.records import Case


def pack(cases: Iterable[Case]) -> dict[str, bytes]:
    """Declarations, their sources and what those include, by absolute path."""
    files: dict[str, bytes] = {}

    def add(path: Path) -> None:
        if (name := os.path.normpath(path)) not in files:
            files[name] = read_bytes(path)
            for wanted in INCLUDE.findall(files[name].decode("utf-8-sig", "replace")):
                if (path.parent / wanted).is_file():
                    add(path.parent / wanted)

    for case in cases:
        declared = in_file(case.path, case.benchmark, case.variant)
        for path in (Path(case.path), declared.opencl, declared.cuda):
            if isinstance(path, Path):
                add(path)
    return files
