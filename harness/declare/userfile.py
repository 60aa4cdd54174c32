"""Loading a user's declarations, with a clear message for each mistake in them."""

import math
import re
import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any, get_args

import msgspec
import numpy as np

from harness.declare.benchmark import Argument, Benchmark, Grid, Output, Partials, Scalar, Stage
from harness.declare.sources import Source, signatures
from harness.errors import InputError
from harness.runs.records import PEAKS, About, Unit

MOST_STAGES = 256
C_TYPES = {
    "double": "f8",
    "float": "f4",
    "long": "i8",
    "ulong": "i8",
    "size_t": "i8",
    "short": "i2",
    "int": "i4",
    "uint": "i4",
}


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report whatever the user's code raises as one line, with the place in their file."""
    try:
        yield
    except SyntaxError as error:
        raise InputError(f"{path.name}, line {error.lineno}: {error.msg}") from error
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error


@cache
def load_file(path: Path) -> list[Benchmark]:
    """Every Benchmark at the top level of the file, alone or in a list. Sources are relative to the file."""
    if not path.is_file():
        raise InputError(f"{path} does not exist; `gpu-harness new NAME` writes a declaration to start from")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # last, so that a file there cannot stand in for a library

    def beside(source: Path | Source | None) -> Path | Source | None:
        return path.parent / source if source and not isinstance(source, Source) else source

    with blaming(path):
        values = runpy.run_path(str(path)).values()
        items = (item for value in values for item in (value if isinstance(value, list | tuple) else [value]))
        found = [
            replace(b, opencl=beside(b.opencl), cuda=beside(b.cuda))
            for b in {id(item): item for item in items if isinstance(item, Benchmark)}.values()
        ]
        _require(found, "it declares no Benchmark")
        _require(len({b.title for b in found}) == len(found), "two benchmarks have the same name and variant")
        for benchmark in found:
            _check_fields(benchmark)
    return found


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def _counts(values: Any, least: float = 1) -> bool:
    return isinstance(values, list | tuple | range) and all(isinstance(v, int) and v >= least for v in values)


def _check_fields(b: Benchmark) -> None:
    _require(re.fullmatch(r"\w[\w-]{0,63}", b.name), f"the name {b.name!r} may have only letters, digits, _ and -")
    _require(b.sources, "give `opencl` or `cuda`, or both")
    _require(b.unit in get_args(Unit), f"`unit` must be one of {', '.join(get_args(Unit))}")
    _require(b.needs in (None, "", "fp64", "fp16"), "`needs` must be 'fp64' or 'fp16'")
    _require(b.peak in (None, "", *PEAKS), f"`peak` is {b.peak!r}, which is none of {', '.join(PEAKS)}")
    _require(b.repeat in (True, False), "`repeat` must be True or False")
    _require(b.x is None or type(b.x) in (int, float), "`x` must be a number")
    _require(all(isinstance(text, str) for text in (b.variant, b.note)), "`variant` and `note` must be text")
    _require(bool(b.grid) != bool(b.stages), "give `grid` for one kernel or `stages` for several, and not both")
    msgspec.convert(msgspec.to_builtins(b.about), About)
    _require(_counts(b.sizes) and b.sizes, "`sizes` must be a list of positive integers")
    for name, values in b.space.items():
        _require(name.isidentifier(), f"`space` has {name!r}, which is no macro name")
        _require(_counts(values, -math.inf) and values, f"`space[{name!r}]` must be a list of integers")
    _require(math.prod(map(len, b.space.values())) <= 10_000, "`space` has more than 10,000 configurations")
    for name, argument in b.arguments.items():
        _require(
            isinstance(argument, Argument),
            f"argument {name!r} is no Input, Output, Updated, Carried, Scratch, Partials or Scalar",
        )
        _require(np.dtype(argument.dtype).kind in "iufc", f"argument {name!r} needs a numeric dtype")
        tolerances = getattr(argument, "rtol", 0), getattr(argument, "atol", 0)
        _require(
            all(isinstance(t, Real) and float(t) >= 0 for t in tolerances),
            f"{name!r}: `rtol` and `atol` must be numbers from 0",
        )
    outputs = [a for a in b.arguments.values() if isinstance(a, Output | Partials)]
    _require(outputs, "no argument is an output, so nothing could be verified")


def _check_stage(b: Benchmark, stage: Stage) -> None:
    for given in stage.arguments:
        known = given in b.arguments if isinstance(given, str) else isinstance(given, np.number)
        _require(known, f"{stage.entry} is given {given!r}, which is no name in `arguments` and no NumPy scalar")
    for api, source in b.sources.items():
        found = re.search(rf"\b{re.escape(stage.entry)}\s*\(", source)
        _require(found, f"the {api} source has no kernel {stage.entry!r}; set `entry`")
        if taken := signatures(source).get(stage.entry):
            kernel, count = f"the {api} kernel{f' {stage.entry}' if b.stages else ''}", len(stage.arguments)
            _require(len(taken) == count, f"{kernel} takes {len(taken)} arguments, not {count}")
            for parameter, given in zip(taken, stage.arguments, strict=True):
                argument = b.arguments[given] if isinstance(given, str) else Scalar(given.dtype)
                what = f"{given!r} is {type(argument).__name__}({np.dtype(argument.dtype)})"
                _require(_fits(parameter, argument), f"{kernel} takes `{parameter}`, but {what}")


def _fits(parameter: str, argument: Argument) -> bool:
    """A mismatch would show only as a crash, or as garbage. Types that the source itself defines pass."""
    if "*" in parameter or "[" in parameter:
        return not isinstance(argument, Scalar)
    declared = next((code for word, code in C_TYPES.items() if word in parameter.split()[:-1]), None)
    return not declared or (
        isinstance(argument, Scalar) and declared == np.dtype(argument.dtype).str[1:].replace("u", "i")
    )


def check_size(b: Benchmark, size: int) -> None:
    """Try the declaration's functions, before any device is opened."""
    field = "`stages`" if b.stages else "`grid`"
    _require(b.work(size) > 0, "`work` must give a positive number")
    _require(_counts(b.buffers(size)), "each array's `length` must give a positive integer")
    configs = b.configs(size)
    _require(configs, f"{field} accepts no configuration at size {size}")
    distinct = {}
    for config in configs:
        stages = b.pipeline(size, config)
        well_formed = isinstance(stages, list | tuple) and all(isinstance(stage, Stage) for stage in stages)
        _require(well_formed, "`stages` must return a list of Stage, or None for a configuration that is not valid")
        _require(len(stages) <= MOST_STAGES, f"`stages` gave more than the limit of {MOST_STAGES}")
        for stage in stages:
            grid, typed = stage.grid, isinstance(stage.arguments, list | tuple) and isinstance(stage.defines, Mapping)
            _require(isinstance(grid, Grid), f"{field} must give a Grid, or None for a configuration that is not valid")
            _require(typed, "a Stage's `arguments` must be a list, and its `defines` a dict")
            groups, items = grid.shape
            _require(_counts(groups + items), f"{field} gave {grid} at size {size}: counts must be positive integers")
            _require(
                1 <= len(groups) == len(items) <= 3, f"{field} gave {grid}: use the same 1 to 3 dimensions in both"
            )
            distinct[stage.entry, *(a if isinstance(a, str) else type(a) for a in stage.arguments)] = stage
        given = {a for stage in stages for a in stage.arguments if isinstance(a, str)}
        for name in (name for name, a in b.arguments.items() if isinstance(a, Output | Partials)):
            _require(name in given, f"no stage is given the output {name!r}")
    for stage in distinct.values():
        _check_stage(b, stage)
