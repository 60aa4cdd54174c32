"""The built-in benchmarks: which suites there are, and which names they go by."""

import difflib
import os
import re
from collections.abc import Iterable

from harness.benchmarks.crossover.suite import Crossover
from harness.benchmarks.fft.suite import Fft
from harness.benchmarks.kernels import builtin
from harness.benchmarks.kernels.suite import Kernels
from harness.benchmarks.latency.suite import Latency
from harness.benchmarks.offload.suite import Offload
from harness.benchmarks.queues.suite import Queues
from harness.benchmarks.runtime.suite import Runtime
from harness.benchmarks.suite import Suite
from harness.benchmarks.transfer.suite import Transfer
from harness.conformance.builtins.table import functions
from harness.conformance.suite import Driver
from harness.errors import InputError
from harness.model.metrics import DRIVER
from harness.model.options import Options

# In the order in which they are measured, apart from the cases that come first. `queues` is last, because its events
# slow the later launches of a CUDA process.
SUITES: dict[str, Suite] = {
    suite.name: suite
    for suite in (Kernels(), Crossover(), Offload(), Transfer(), Latency(), Fft(), Driver(), Runtime(), Queues())
}
# Names that stand for several benchmarks.
GROUPS = builtin.GROUPS | {DRIVER: [*SUITES[DRIVER].summaries, *SUITES[Runtime.name].summaries]}

# The names that a user's kernel may not have. A result does not say whether its kernel is a user's. Only `About.group`
# tells a user's `gemm` from ours, and these built-ins have no group, so `check` and `compare` would mix the two up.
# Never add a name, since users' files may have it already. Give a new built-in a group instead.
RESERVED = frozenset(
    {"reduction", "memset", "vector_add", "copy", "triad", "fill", "local_memory"}
    | {"leibniz_sp", "leibniz_dp", "fp32", "fp64", "fp16", "int32"}
    | {"cache_bandwidth", "cache_latency", "roofline"}
    | {"offload", "transfer", "fft", "latency"}
)


def expand(names: Iterable[str]) -> list[str]:
    """Return the names, with each group replaced by its benchmarks."""
    expanded = []
    for name in names:
        expanded += GROUPS.get(name, [name])
    return expanded


def summaries() -> dict[str, str]:
    """Return a one-line description of each built-in benchmark, by its name."""
    by_name: dict[str, str] = {}
    for suite in SUITES.values():
        by_name.update(suite.summaries)
    return by_name


def default(options: Options) -> list[str]:
    """Return the benchmarks of a run that names none."""
    names: list[str] = []
    for suite in SUITES.values():
        names += suite.default(options)
    return names


def suite_of(name: str) -> Suite:
    """Return the suite for a benchmark, file or folder that the user named, or raise InputError."""
    # Built-ins come first, so that a folder called `fft` does not hide the benchmark.
    for suite in SUITES.values():
        if name in suite.summaries:
            return suite
    for suite in SUITES.values():
        if suite.knows(name):
            return suite
    suggestion = _probably_meant(name)
    if suggestion:
        raise InputError(f"unknown benchmark {name!r}; did you mean {suggestion!r}?")
    raise InputError(
        f"unknown benchmark {name!r}; give a name from `gpu-harness list`, a built-in function such as sin, "
        'a generated program such as "program 8", '
        "a .py file that declares your own kernel, or a folder of such files"
    )


def _probably_meant(name: str) -> str | None:
    """Return what the user may have meant by an unknown name."""
    program = re.fullmatch(r"(?i)(?:compiler )?(?:program)? *([1-9][\d,]{0,12})?", name)
    if program and name.strip():
        return f"program {(program[1] or '8').replace(',', '')}"
    if name.removeprefix("builtins ") in functions():
        return name.removeprefix("builtins ")
    if "," in name:
        return name.replace(",", " ")
    declaration = name.removesuffix(".cl").removesuffix(".cu") + ".py"
    if os.path.isfile(declaration):  # noqa: PTH113 - Path.is_file raises an error for a name that is too long
        return declaration
    similar = difflib.get_close_matches(name, [*summaries(), *GROUPS, *functions()], n=1)
    return similar[0] if similar else None
