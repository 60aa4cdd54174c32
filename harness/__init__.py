"""Compare GPUs, APIs and drivers. `run` and `load` return a DataFrame; `Benchmark` declares a kernel pair."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.api import load, run
    from harness.declare.benchmark import (
        Benchmark,
        Carried,
        Grid,
        Input,
        Output,
        Partials,
        Scalar,
        Scratch,
        Stage,
        Updated,
    )
    from harness.errors import InputError
    from harness.runs.records import About

__version__ = "0.1.0"
__all__ = [
    "About",
    "Benchmark",
    "Carried",
    "Grid",
    "Input",
    "InputError",
    "Output",
    "Partials",
    "Scalar",
    "Scratch",
    "Stage",
    "Updated",
    "load",
    "run",
]


def __getattr__(name: str) -> Any:
    # Imported on first use: workers and --help must not pay for pandas.
    if name not in __all__:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    home = {"load": "api", "run": "api", "InputError": "errors", "About": "runs.records"}.get(name, "declare.benchmark")
    return getattr(import_module(f"harness.{home}"), name)
