"""Finding the largest size, up to the one asked for, that a device can take in memory and in time."""

from harness.declare.benchmark import Benchmark
from harness.declare.ref import Ref
from harness.errors import Failure, Unsupported, WrongResult
from harness.machine import limits
from harness.model.apis import api_name
from harness.model.device import DeviceInfo
from harness.model.launch import Config
from harness.model.metrics import APPS
from harness.model.records import Case
from harness.sizes import format_size
from harness.tuning import trials
from harness.tuning.failures import FailedConfig, hopeless, most_serious
from harness.tuning.known import known_size
from harness.tuning.start import first_configs
from harness.tuning.tuner import extra_seconds
from harness.worker.parent.handle import Worker
from harness.worker.problem import past_cache

# The most seconds that one launch may take. A display's watchdog resets the card after about 2 s.
LONGEST_LAUNCH = 0.1
SHORT_LAUNCH = 0.02  # on a CPU, for a built-in kernel that has no cache to outgrow
BRIEF_LAUNCH = 0.01  # on a CPU, for a declaration that asks for it
LONGEST_LAUNCH_AS_BEFORE = 0.3  # at the size that the last run had
LONGEST_LAUNCH_ON_REQUEST = {"gpu": 1.0, "cpu": 5.0}  # at a size that the user gave


def _affordable_size(worker: Worker, ref: Ref, size: int, longest: float, guess: int = 0) -> int:
    """Return the largest size whose launch ends within `longest` seconds, in the first configuration that works.

    A configuration that runs nothing would make any size look affordable.
    """

    def ask(config: Config, wary: bool) -> int:
        return worker.call(extra_seconds(ref, size), trials.affordable_size, ref, size, config, longest, wary, guess)

    failed: list[FailedConfig] = []
    for config in first_configs(worker, ref, size, failed):
        try:
            return ask(config, wary=True)
        except Failure as failure:
            failed.append(FailedConfig(failure, config))
            if hopeless(worker, failed):
                break
    worst = most_serious(failed)
    if isinstance(worst.failure, WrongResult):  # the search will report that, at the size that is measured
        return ask(worst.config, wary=False)
    raise worst.failure


def _is_cut_short(benchmark: Benchmark, info: DeviceInfo) -> bool:
    """Return whether this is a built-in kernel on a CPU, which reaches its full speed on a small problem already."""
    return info.kind == "cpu" and not benchmark.folder and benchmark.x is None


def _longest_launch(benchmark: Benchmark, info: DeviceInfo) -> float:
    if benchmark.brief and info.kind == "cpu":
        return BRIEF_LAUNCH
    measures_memory = benchmark.peak == "memory" and benchmark.about.group != APPS
    return SHORT_LAUNCH if _is_cut_short(benchmark, info) and not measures_memory else LONGEST_LAUNCH


def _cut_short(benchmark: Benchmark, info: DeviceInfo, size: int) -> int:
    """Return a size whose arrays are no larger than it takes to outgrow the CPU's cache, with their copies."""
    largest = past_cache(info) // 4
    while max(benchmark.buffers(size), default=0) > largest and size > benchmark.ladder(size)[0]:
        size = benchmark.ladder(size)[-2]
    return size


def _known_size(worker: Worker, benchmark: Benchmark, size: int) -> int:
    """Return the size, up to this one, that a built-in kernel is known to take on a CPU, or else 0.

    A CPU has no watchdog to fear, and its driver may compile again for each size that is tried on the way up.
    """
    if not _is_cut_short(benchmark, worker.device):
        return 0
    return min(known_size(worker, benchmark), size)


def likely_size(worker: Worker, benchmark: Benchmark, case: Case) -> int:
    """Return the first size that a CPU will be given for this case, or a smaller one."""
    return _known_size(worker, benchmark, case.size) or benchmark.ladder(case.size)[0]


def fitting_size(worker: Worker, ref: Ref, size: int, exact: bool, slack: float, last: int | None = None) -> int:
    """Return the size that this API can take, in memory and in time. Raise Failure if there is none.

    An `exact` size is never reduced. At any other, a launch may take `slack` times as long as usual.
    The `last` run's size is kept unless its launch has become far too long, so that noise does not change it.
    """
    info = worker.device
    benchmark = ref.benchmark
    if info.backend not in benchmark.sources:
        raise Unsupported(f"it has no {api_name(info.backend)} source")
    if missing_feature := limits.lacks(info, benchmark.needs):
        raise Unsupported(missing_feature)
    if missing_feature := limits.lacks_for_stages(info, benchmark, size, worker.options.config):
        raise Unsupported(missing_feature)
    while fit_problem := limits.kernel_fit_problem(info, benchmark, size, exact):
        if exact or size == 1:
            raise Unsupported(fit_problem)
        size //= 2

    if not exact and last:
        size = min(size, last)
        guess = size if _is_cut_short(benchmark, info) else 0
        return _affordable_size(worker, ref, size, LONGEST_LAUNCH_AS_BEFORE, guess)
    if not exact:
        if _is_cut_short(benchmark, info):
            size = _cut_short(benchmark, info, size)
        longest = _longest_launch(benchmark, info) * slack
        return _affordable_size(worker, ref, size, longest, _known_size(worker, benchmark, size))
    longest = LONGEST_LAUNCH_ON_REQUEST[info.kind]
    affordable = _affordable_size(worker, ref, size, longest)
    if affordable < size:
        raise Unsupported(
            f"one launch would take over {longest:g} s, which is the limit on this device; "
            f"size {format_size(affordable)} is within it"
        )
    return size
