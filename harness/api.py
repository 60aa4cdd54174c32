"""The Python API, for notebooks: run or load, and get the tidy table."""

from os import PathLike
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import pandas as pd

from harness.analysis.inputs import read_inputs
from harness.analysis.table import figures_of, frame
from harness.declare.benchmark import Benchmark
from harness.declare.userfile import as_file
from harness.errors import InputError
from harness.runner.options import make_options
from harness.runner.session import run_benchmarks


class RunOptions(TypedDict, total=False):
    """As for `gpu-harness run`."""

    device: int | str
    backend: Literal["cuda", "opencl"]
    size: int | str
    quick: bool
    exhaustive: bool
    rounds: int
    config: dict[str, int]
    math: Literal["relaxed", "strict"]
    shapes: list[str]
    precision: Literal["single", "double"]
    transforms: int
    programs: int
    timeout: float
    seed: int
    label: str
    code: bool


def run(
    *names: str | PathLike[str] | Benchmark, out: str | PathLike[str] = "results", **options: Unpack[RunOptions]
) -> pd.DataFrame:
    """Measure built-ins, users' files and folders, or Benchmark objects, and store the run in `out`.

    Bad input raises InputError. A failed figure is a row whose `status` is not "ok". `attrs["path"]` is the run file.
    """
    if not all(isinstance(name, str | PathLike | Benchmark) for name in names):
        raise InputError("run takes names, paths and Benchmarks, each as an argument of its own: run(*benchmarks)")
    make_options(options)  # refuses before anything is written
    given = [as_file(name, Path(out)) if isinstance(name, Benchmark) else name for name in names]
    stored = run_benchmarks(make_options({"names": given, **options}), Path(out))
    table = frame(figures_of(stored))
    table.attrs["path"] = stored.path
    return table


def load(*paths: str | PathLike[str]) -> pd.DataFrame:
    """Anything that `gpu-harness compare` reads, as one table."""
    if not paths or not all(isinstance(path, str | PathLike) for path in paths):
        raise InputError("load takes one path or more, each as an argument of its own: load(*paths)")
    return frame(read_inputs([Path(path) for path in paths]).figures)
