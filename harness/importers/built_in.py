"""What our own benchmarks know about a result that comes with nothing but its name, as another tool's does.

The benchmarks are imported inside the functions. They are slow to load, and reading a stored run does not need them.
"""

from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from harness.errors import InputError
from harness.model.metrics import DEVICE_TIME, HOST_CLOCK, TIME, About
from harness.model.records import Case
from harness.model.result import Result
from harness.model.units import PEAK_UNITS

if TYPE_CHECKING:
    from harness.declare.benchmark import Benchmark

CLPEAK = "clpeak"  # the method and the origin of clpeak's results


def described(result: Result) -> Result:
    """Return another tool's result, set up to be treated like our own result of the same name."""
    about = about_of(result.benchmark, result.variant, result.key.metric)
    # clpeak has dozens of tests that we lack, and they would crowd a comparison.
    if result.method == CLPEAK and not is_built_in(result.benchmark):
        about = replace(about, headline=False)
    return replace(result, about=about, peak_measured=peak_measured_by(result.benchmark, result.unit))


def is_built_in(benchmark: str) -> bool:
    """Return whether one of our timed benchmarks has this name."""
    return benchmark in _ABOUT_BY_SUITE or kernel_named(benchmark) is not None


def kernel_named(name: str, variant: str = "") -> "Benchmark | None":
    """Return the declaration of a built-in kernel. If it has no such variant, its first variant stands in."""
    from harness.benchmarks.kernels.builtin import KERNELS

    namesakes = [kernel for kernel in KERNELS if kernel.name == name]
    for kernel in namesakes:
        if kernel.variant == variant:
            return kernel
    return namesakes[0] if namesakes else None


def peak_measured_by(benchmark: str, unit: str) -> str:
    """Return the key in PEAK_UNITS of the peak that this benchmark exists to find, or "" if there is none."""
    kernel = kernel_named(benchmark)
    if kernel is None or kernel.about.group or kernel.x is not None:
        return ""  # an application, or a point of a sweep, is only bounded by its peak
    return kernel.peak if PEAK_UNITS.get(kernel.peak) == unit else ""


@cache
def about_of(benchmark: str, variant: str, metric: str) -> About:
    """Return the About of our result of this name, or the default one if we have no such benchmark.

    The revision is always 0, because it counts changes to our method and says nothing about anyone else's.
    """
    if benchmark in _ABOUT_BY_SUITE:
        about = _ABOUT_BY_SUITE[benchmark](variant, metric)
    else:
        kernel = kernel_named(benchmark, variant)
        about = kernel.about if kernel else About()
    return replace(about, revision=0)


def _about_transfer(variant: str, metric: str) -> About:
    from harness.benchmarks.transfer.suite import blanks

    return blanks(Case(suite="transfer", benchmark="transfer", variant=variant))[0].about


def _about_latency(variant: str, metric: str) -> About:
    from harness.benchmarks.latency.suite import blanks

    [row] = blanks(variant, HOST_CLOCK, [metric])
    if metric == TIME and not variant:  # a spreadsheet that names no metric has just one latency, so it is no detail
        return replace(row.about, headline=True)
    return row.about


def _about_offload(variant: str, metric: str) -> About:
    from harness.benchmarks.offload.suite import ABOUT

    return ABOUT


def _about_queues(variant: str, metric: str) -> About:
    from harness.benchmarks.queues.suite import blank

    return blank("gpu", metric, variant).about


def _about_fft(variant: str, metric: str) -> About:
    from harness.benchmarks.fft.suite import blanks
    from harness.benchmarks.fft.transforms import parse_variant

    try:
        transform = parse_variant(variant)
    except (InputError, ValueError):
        return About()
    if transform.variant != variant:
        return About()
    rows = blanks(transform, "", 1)
    on_device = metric == DEVICE_TIME  # all other times are the host's, and share one About
    return next(row.about for row in rows if (row.metric == DEVICE_TIME) == on_device)


# The benchmarks that are not declared kernels.
_ABOUT_BY_SUITE = {
    "transfer": _about_transfer,
    "latency": _about_latency,
    "offload": _about_offload,
    "queues": _about_queues,
    "fft": _about_fft,
}
