"""A captured launch as an ordinary declaration, with its files in a folder beside it."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness.capture.dump import Captured, Launch, Memory, Value
from harness.files import read_array, save
from harness.worker.compare import columns

# What a sound driver's rounding may move, by a float's bytes.
RTOL = {2: 1e-2, 4: 1e-4, 8: 1e-10}
SAMPLE = 2**16

Place = Callable[[Path, Path], object]  # puts a file of the dump at its new path


def _spelt(dtype: np.dtype[Any]) -> str:
    base = f"np.{dtype.base!r}" if dtype.base.names else f"np.{dtype.base.name}"
    return f"({base}, {dtype.shape[0]})" if dtype.shape else base


def _tolerances(memory: Memory) -> str:
    """A value near zero may be a difference of typical ones, so it gets their tolerance.

    Each distinct value counts once, as one such as FLT_MAX may only mark what was not reached.
    """
    assert memory.after
    if memory.dtype is None or (memory.image and memory.image.normalized):
        return "" if memory.dtype is None else ", atol=1"
    files = (
        read_array(file, memory.dtype.base).reshape(-1, *memory.dtype.shape) for file in (memory.before, memory.after)
    )
    samples = (array[:: len(array) // SAMPLE | 1].copy() for array in files)
    before, after = ([part for _, part in columns(sample) if part.dtype.kind == "f"] for sample in samples)
    if not after:
        return ""
    rtol = max(RTOL[part.itemsize] for part in after)
    written = [
        np.abs(new[(new != old) & (new != 0) & np.isfinite(new)]) for old, new in zip(before, after, strict=True)
    ]
    typical = min(
        (float(np.quantile(np.unique(part), 0.5, method="lower")) for part in written if len(part)), default=0
    )
    return f", rtol={rtol:g}, atol={rtol * typical:.1e}"


def _number(value: np.generic) -> str:
    return str(value) if np.isfinite(value) else f'float("{value}")'


def _argument(name: str, captured: Captured, files: dict[str, Path], stem: str) -> tuple[str, str]:
    """Its declaration and its data, as Python. The files that those name are added to `files`."""

    def file(source: Path, suffix: str = "") -> str:
        # Some file systems take `N` and `n` for one name.
        twin = "-2" if f"{name}{suffix}.bin".lower() in map(str.lower, files) else ""
        files[f"{name}{twin}{suffix}.bin"] = source
        return f'"{stem}/{name}{twin}{suffix}.bin"'

    if isinstance(captured, int):
        return f"Local(np.uint8, {captured})", ""
    if isinstance(captured, Value):
        dtype = np.dtype(("u1", (captured.file.stat().st_size,))) if captured.dtype is None else captured.dtype
        if captured.dtype is None or dtype.names:
            return f"Scalar({_spelt(dtype)})", file(captured.file)
        numbers = ", ".join(map(_number, np.fromfile(captured.file, dtype.base)))
        return f"Scalar({_spelt(dtype)})", f"[{numbers}]" if dtype.shape else numbers
    if not isinstance(captured, Memory):
        return repr(captured), ""
    dtype, extent = np.dtype("u1") if captured.dtype is None else captured.dtype, "None"
    if image := captured.image:
        facts = [
            repr(image.shape),
            *["normalized=True"] * image.normalized,
            *[f'order="{image.order}"'] * bool(image.order),
        ]
        extent = f"image=Image({', '.join(facts)})"
    if not captured.after:
        return f"Input({_spelt(dtype)}, {extent})", file(captured.before)
    declared = f"Updated({_spelt(dtype)}, {extent}, recorded=True{_tolerances(captured)})"
    return declared, f"({file(captured.before)}, {file(captured.after, '.after')})"


def _text(launch: Launch, name: str, files: dict[str, Path]) -> str:
    arguments, data = [], []
    for key, captured in launch.arguments.items():
        declared, value = _argument(key, captured, files, name)
        remark = ""
        if isinstance(captured, Memory) and captured.after and captured.dtype is None:
            remark = f"  # bytes of the type {launch.types[key]!r}: give it a dtype to allow for rounding"
        arguments.append(f'        "{key}": {declared},{remark}')
        data += [f'        "{key}": {value},'] if value else []
    grid, (groups, size) = launch.grid, launch.grid.shape
    spelt = f"Grid({grid.groups}, {grid.group_size}" + (f", offset={grid.offset})" if grid.offset else ")")
    aliased = len(launch.order) > len(launch.arguments)
    doubles = any("float64" in line or "<f8" in line for line in arguments)
    fields = [
        f'    name="{name}",',
        f'    opencl="{name}/kernel.cl",',
        f'    entry="{launch.entry}",',
        f"    options={json.dumps(' '.join(launch.options), ensure_ascii=False)},",
        *(['    needs="fp64",'] if doubles else []),
        *["    arguments={", *arguments, "    },", "    data={", *data, "    },"],
        f'    stages=[Stage("{launch.entry}", {launch.order}, {spelt})],' if aliased else f"    grid={spelt},",
        '    unit="us",',
        f"    sizes=[{math.prod(groups + size)}],",
        "    fixed=True,",
    ]
    body = "\n".join(["benchmark = Benchmark(", *fields, ")", ""])
    used = sorted(set(re.findall(r"\b(Benchmark|Grid|Image|Input|Local|Sampler|Scalar|Stage|Updated)\(", body)))
    about = f"The first launch of {launch.entry}, as captured. Its size is the number of work-items."
    return f'"""{about}"""\n\nimport numpy as np\n\nfrom harness import {", ".join(used)}\n\n{body}'


def write_declaration(launch: Launch, out: Path, name: str, place: Place) -> Path:
    files: dict[str, Path] = {}
    text = _text(launch, name, files)
    save(out / name / "kernel.cl", re.sub(r"(?m)^\s*#\s*pragma\s+once\b", "", launch.source).encode())
    for file, source in files.items():
        place(source, out / name / file)
    save(out / f"{name}.py", text.encode())
    return out / f"{name}.py"
