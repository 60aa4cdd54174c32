"""The worker's part of tuning: trying a declaration at one size and in one configuration."""

import time
from statistics import median
from typing import NamedTuple

from harness.declare.arguments import Input, Output, Partials, Scalar
from harness.declare.ref import Ref
from harness.errors import Failure, Unsupported, WrongResult
from harness.model.launch import Call, Config
from harness.model.units import in_unit
from harness.worker.device_context import DeviceContext
from harness.worker.problem import Bound, Problem
from harness.worker.workload import Budget, by_clock, sample_on_device

SEARCH_BUDGET = Budget(seconds=0.002, least=1, most=7)
FINAL_BUDGET = Budget(seconds=0.01, least=3, most=25)

# A driver may send all that is queued as one job, which a display's watchdog then times. So we flush this often.
BATCH_SECONDS = 0.05
MOST_QUEUED_LAUNCHES = 20_000

FAR_OFF = 3  # a guessed size is given up if its launch takes this many times the limit

_loaded: Problem | None = None  # stays on the device from trial to trial


class Rehearsal(NamedTuple):
    """Launches that are made only so that the driver compiles them."""

    ref: Ref
    size: int
    calls: list[Call]


def _bind(context: DeviceContext, ref: Ref, size: int, config: Config) -> list[Bound]:
    """Return the workloads of a configuration. They use the last trial's arrays if the problem is the same."""
    global _loaded
    if _loaded is None or (_loaded.ref, _loaded.size) != (ref, size):
        release(context)  # the device may not have room for both
        # Copies are slow to make on a CPU, and arrays of twice its cache rank the configurations alike without them.
        rotate = context.info.kind == "gpu" or sum(ref.benchmark.buffers(size)) < 2 * context.info.cache
        _loaded = Problem(context, ref, size, rotate=rotate, guard_front=True)
    return _loaded.bind(ref.benchmark.calls(context.info.backend, size, config))


def release(context: DeviceContext) -> None:
    """Free the arrays that the trials left on the device."""
    global _loaded
    _loaded = None


def compile_calls(context: DeviceContext, ref: Ref, calls: list[Call]) -> None:
    """Compile the kernels of these launches, and fetch their code and the compiler's log."""
    context.resources(ref.benchmark, calls)


def spilled_bytes(context: DeviceContext, ref: Ref, size: int, config: Config) -> int:
    """Compile a configuration, and return the most bytes that one of its kernels spills.

    Only NVIDIA's compiler counts spills. The others tell a kernel's private memory, which holds them.
    """
    benchmark = ref.benchmark
    resources = context.resources(benchmark, benchmark.calls(context.info.backend, size, config))
    return int(resources.get("spill_bytes", resources.get("private_bytes", 0)))


def rehearse(context: DeviceContext, rehearsals: list[Rehearsal]) -> None:
    """Make each launch once, since a CPU's driver may compile again for its shape. Then fetch the first one's code."""
    for ref, size, calls in rehearsals:
        [workload] = Problem(context, ref, size).bind(calls)
        workload.reset()
        by_clock([*workload.launches, context.device.finish])
    compile_calls(context, rehearsals[0].ref, rehearsals[0].calls)


def _wrote_an_output(workload: Bound) -> bool:
    """Return whether some output no longer begins with poison, which is a quick sign that the launches ran."""
    problem = workload.problem
    for name, array in workload.arrays.items():
        is_output = type(problem.benchmark.arguments[name]) in (Output, Partials)
        if is_output and name not in problem.values.starts:
            poison = array.pattern[: array.dtype.itemsize].tobytes()
            if array.read(0, 1).tobytes() != poison:
                return True
    return False


def _launch_seconds(context: DeviceContext, ref: Ref, size: int, config: Config, wary: bool) -> float:
    """Return about how long a launch takes at this size, in this configuration or else in one that is valid there.

    With `wary`, raise WrongResult if the launches seem to have run nothing, and their output is indeed wrong.
    """
    benchmark = ref.benchmark
    release(context)
    if not benchmark.pipeline(size, config):
        config = benchmark.configs(size)[0]
    [workload] = Problem(context, ref, size, guard_front=True).bind(benchmark.calls(context.info.backend, size, config))
    times = []
    for _ in range(3):
        workload.reset()
        times.append(context.timer.sample_on_host(workload.launches))
    if wary and not _wrote_an_output(workload):
        workload.verify(False)
    return min(times)


def affordable_size(
    context: DeviceContext, ref: Ref, size: int, config: Config, longest: float, wary: bool = False, guess: int = 0
) -> int:
    """Return the largest size up to `size` whose launch should end within `longest` seconds.

    It climbs from a small size, so that no launch is much longer than that. A `guess` takes the small size's place,
    unless it proves far too large. It is kept unless a larger size takes at most half that time.
    `wary` is for the first launches, as in `_launch_seconds`.
    """
    benchmark = ref.benchmark
    ladder = benchmark.ladder(size)
    reached = guess or ladder[0]
    while reached < size or guess:
        seconds = _launch_seconds(context, ref, reached, config, wary)
        if guess and seconds > FAR_OFF * longest and guess > ladder[0]:
            return affordable_size(context, ref, size, config, longest)
        rate = benchmark.work_at(reached) / seconds
        allowed = longest / 2 if guess else longest  # so that noise does not give each run another size
        affordable = [step for step in ladder if step > reached and benchmark.work_at(step) / rate <= allowed]
        if not affordable:
            break
        reached, wary, guess = affordable[-1], False, 0
    return reached


def trial(context: DeviceContext, ref: Ref, size: int, config: Config, final: bool = False) -> float:
    """Return the seconds of one launch, as the median of a few samples. Each sample is verified."""
    budget = FINAL_BUDGET if final else SEARCH_BUDGET
    try:
        samples = sample_on_device(context.timer, _bind(context, ref, size, config), budget)
    except Failure:
        release(context)  # its inputs may be spoilt, which the next configuration must not be blamed for
        raise
    # Only the first build of a program has a log with the register count, so that is fetched now. A CPU has no count
    # to tell, and PoCL would compile again if we asked.
    if context.info.kind == "gpu":
        compile_calls(context, ref, ref.benchmark.calls(context.info.backend, size, config))
    return median(samples.seconds)


def sustain(context: DeviceContext, ref: Ref, size: int, config: Config, seconds: float) -> tuple[float, float]:
    """Launch a kernel back to back until the power sensor has settled, and return its result and the watts.

    `seconds` is about what one launch takes.
    """
    benchmark = ref.benchmark
    if not context.probe or not context.probe.read().watts:
        raise Unsupported("the device has no power sensor that we can read")
    workloads = _bind(context, ref, size, config)
    for name in workloads[0].problem.values.starts:
        if not isinstance(benchmark.arguments[name], Input | Scalar):
            raise Unsupported(f"{name} would have to be restored between launches that run back to back")
    for workload in workloads:
        workload.reset()

    enough_to_settle = int(context.probe.settle / seconds) + len(workloads)
    count = min(enough_to_settle, MOST_QUEUED_LAUNCHES // len(workloads[0].launches))
    batch = max(1, int(BATCH_SECONDS / seconds))
    started = time.perf_counter()
    for number in range(count):
        for launch in workloads[number % len(workloads)].launches:
            launch()
        if (number + 1) % batch == 0:
            context.device.flush()
    context.device.flush()
    # The sensor is read just before the last launches end, while the device is still under load.
    time.sleep(max(0, started + 0.95 * count * seconds - time.perf_counter()))
    watts = context.probe.read().watts
    context.device.finish()
    seconds_each = (time.perf_counter() - started) / count

    # Faster launches have left out work whose result was there already. Slower ones have left the device idle.
    at_the_timed_speed = 0.85 < seconds_each / seconds < 1.15
    sensor_has_settled = count * seconds_each >= 0.9 * context.probe.settle
    if not (watts and at_the_timed_speed and sensor_has_settled):
        raise Unsupported("the launches did not do the timed work back to back")
    try:
        workloads[0].verify(True)
    except WrongResult:
        raise Unsupported("the result depends on what the last launch left") from None
    return in_unit(seconds_each, benchmark.work_at(size), benchmark.unit), watts
