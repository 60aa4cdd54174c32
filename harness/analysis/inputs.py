"""Runs, folders of runs and other tools' files as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.analysis.table import figures_of
from harness.errors import InputError
from harness.importers.foreign import REFERENCE, read_foreign
from harness.runs.figure import Figure
from harness.runs.records import Measurement
from harness.runs.store import Run, read_run

MOST_FILES = 2000
MOST_BYTES = 2**30
SUFFIXES = (".jsonl", ".csv", ".tsv", ".log", ".txt", ".out", ".json", ".xml")


@dataclass
class Inputs:
    """A foreign figure's `run` is its file's name, or "reference"."""

    figures: list[Figure]
    runs: list[Run]
    warnings: list[str]


def read_inputs(paths: Sequence[Path], reference: bool = False, lean: bool = False) -> Inputs:
    """Figures keep the order of `paths`. A run counts once, however often it or its CSV is given.

    `lean` runs keep only what `changes.environment` needs, which leaves room for hundreds of them.
    """
    files = _files(paths)
    warnings: list[str] = []
    runs: dict[str, Run] = {}
    tables: dict[Path, list[Figure]] = {}
    stored = dict.fromkeys(filter(_is_run, files))
    for run in map(read_run, stored):
        if runs.setdefault(run.header.id, run) is run:
            tables[run.path] = figures_of(run)
            if not run.complete:
                warnings.append(f"{run.path} was interrupted, so figures may be missing")
            if lean:
                run.records = [replace(m, samples=[], resources={}) for m in run.all(Measurement) if m.sensors]
    seen = set(runs)
    for path, named in files.items():
        if path in stored:
            continue
        try:
            figures = [f for f in read_foreign(path, warnings) if f.run not in seen]
        except InputError as error:
            if named:
                raise
            warnings.append(f"left out {error}")
            continue
        tables[path] = _named(figures, str(path) if path.name in seen else path.name)
        seen |= {f.run for f in tables[path]}
    published = _named(read_foreign(REFERENCE, warnings), "reference") if reference else []
    return Inputs([f for path in files for f in tables.get(path, [])] + published, [*runs.values()], warnings)


def _named(figures: list[Figure], name: str) -> list[Figure]:
    return [replace(f, run=f.run or name) for f in figures]


def _is_run(path: Path) -> bool:
    if path.suffix.lower() == ".jsonl" or not path.is_file():
        return path.suffix.lower() == ".jsonl"
    with path.open("rb") as file:
        return file.read(20).startswith(b'{"record":"header"')


def _files(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file once, and whether it was named rather than found in a folder."""
    found: dict[Path, tuple[Path, bool]] = {}
    total = 0
    try:
        for path in paths:
            for file in _listing(path) if path.is_dir() else [path]:
                if file.is_file():
                    file.open("rb").close()
                size = file.stat().st_size
                if file.resolve() not in found:
                    found[file.resolve()] = (file, file is path)
                    total += size
                if len(found) > MOST_FILES or total > MOST_BYTES:
                    raise InputError(f"{file} takes the input past the limit of {MOST_FILES:,} files or 1 GiB")
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    return dict(found.values())


def _listing(folder: Path) -> Iterator[Path]:
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and path.is_file())
    files = [path for path in files if not path.name.startswith(".")]
    if not files:
        raise InputError(f"{folder} holds no runs")
    return (path for path in files if path.suffix != ".csv" or not path.with_suffix(".jsonl").exists())
