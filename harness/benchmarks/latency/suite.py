"""The suite `latency`. It has one case, with a step for each method and scenario."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from harness.benchmarks.latency import gpuclock, measure
from harness.benchmarks.latency.measure import INTERVALS
from harness.benchmarks.latency.scenarios import FRESH, FRESH_SIZE, IDLE, IDLE_SECONDS, WARM
from harness.benchmarks.suite import Recorded, Step, Suite
from harness.declare.sources import SUFFIXES, builtin, digest, read_source
from harness.errors import Failure, Unsupported
from harness.model.apis import APIS, Api
from harness.model.device import Card, DeviceInfo
from harness.model.metrics import (
    CALL_TO_START,
    FIRST_LAUNCH,
    HOST_CALIBRATION,
    HOST_CLOCK,
    LAUNCH_INTERVAL,
    QUEUED_TO_START,
    ROUND_TRIP,
    About,
)
from harness.model.options import Options
from harness.model.records import Case, Header, Measurement
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import RunContext

WARM_LAUNCHES = 1000  # in each round on a GPU, and over all rounds on a CPU
SLOW_LAUNCHES = 300  # after idle and on fresh buffers, over all rounds
FEWEST_LAUNCHES = 60  # in a round
FIRST_LAUNCHES = {"gpu": 3, "cpu": 1}  # in each round. On a CPU one is slow to compile, and long enough to be steady
TRACED_ROUNDS = 3  # with CUPTI
# NVIDIA's APIs differ by about 12%, and rounds on a shared host scatter by 5%. With fewer, that is too noisy to tell.
WARM_ROUNDS_ON_GPU = 10
EXTRA_SECONDS = 30  # that a step may take beyond --timeout

# The methods of timing that only this suite has.
GPU_CLOCK = "GPU clock"
TIMESTAMPS_FROM = {"cuda": "CUPTI", "opencl": "OpenCL events"}


def _is_steady(variant: str, metric: str) -> bool:
    """Return whether a result scatters no more than the host's clock usually does."""
    if metric == FIRST_LAUNCH:
        return False
    if variant == FRESH:
        # Writing the buffers empties the host's caches. That shows on the host's clock, but hardly in the timestamps.
        return metric in INTERVALS
    return variant == WARM


def _revision(metric: str) -> int:
    """Return the revision of a metric's method.

    In revision 0 a series moved from core to core. In revision 1 the host's clock timed PyOpenCL and CuPy too, which
    did not affect the driver's timestamps or the host calibration.
    """
    if metric in INTERVALS or metric == HOST_CALIBRATION:
        return 1
    return 2


def blanks(variant: str, method: str, metrics: Iterable[str]) -> list[Measurement]:
    """Return an empty row for each metric."""
    rows = []
    for metric in metrics:
        about = About(
            view="stamps" if metric in INTERVALS else "delays",
            noise="host" if _is_steady(variant, metric) else "unsteady",
            headline=variant == WARM and metric in (ROUND_TRIP, QUEUED_TO_START),
            revision=_revision(metric),
            yardstick=metric == HOST_CALIBRATION,
        )
        row = Measurement(
            benchmark="latency",
            variant=variant,
            size=FRESH_SIZE if variant == FRESH else 0,
            metric=metric,
            method=method,
            unit="us",
            about=about,
        )
        rows.append(row)
    return rows


def methods(api: str, gpu_clock: bool) -> Iterator[tuple[measure.Method, list[Measurement]]]:
    """Yield each function that measures, with the rows that it fills. `gpu_clock` is whether we can read that clock."""
    yield measure.round_trips, blanks(WARM, HOST_CLOCK, [ROUND_TRIP])
    if gpu_clock:
        yield measure.starts, blanks(WARM, GPU_CLOCK, [CALL_TO_START])
        # How deeply the host sleeps changes from series to series, so both rows come from the same launches.
        yield measure.starts, blanks(IDLE, HOST_CLOCK, [ROUND_TRIP]) + blanks(IDLE, GPU_CLOCK, [CALL_TO_START])
    else:
        yield measure.round_trips, blanks(IDLE, HOST_CLOCK, [ROUND_TRIP])
    yield measure.round_trips, blanks(FRESH, HOST_CLOCK, [ROUND_TRIP])
    yield measure.launch_interval, blanks(WARM, HOST_CLOCK, [LAUNCH_INTERVAL])
    yield measure.first_launch, blanks(WARM, HOST_CLOCK, [FIRST_LAUNCH])
    yield measure.host_calibration, blanks(WARM, HOST_CLOCK, [HOST_CALIBRATION])

    yield measure.driver_timestamps, blanks(WARM, TIMESTAMPS_FROM[api], INTERVALS)
    if not gpu_clock:  # launches after idle are slow to sample, so they are not timed by both methods
        yield measure.driver_timestamps, blanks(IDLE, TIMESTAMPS_FROM[api], INTERVALS)
    yield measure.driver_timestamps, blanks(FRESH, TIMESTAMPS_FROM[api], INTERVALS)


def _why_no_gpu_clock(worker: Worker) -> str:
    """Return why the GPU's clock cannot be used, or an empty string if it can.

    The kernel that ties the clocks reads host memory by its address. CUDA promises that this works and OpenCL does not,
    so on OpenCL it is tried first.
    """
    if "ptx" not in worker.device.features:
        return "needs the clock of an NVIDIA card, Kepler or later"
    try:
        if worker.backend == "opencl":
            worker.call(0, gpuclock.tie)
    except Unsupported:  # a stall of the host, which may have passed by the first round
        pass
    except Failure as failure:
        return f"the GPU's clock could not be read through host memory: {failure}"
    finally:
        if worker.device.exclusive:  # or the next API's worker could not open the card
            worker.stop()
    return ""


def _launches_in_a_round(row: Measurement, info: DeviceInfo, rounds: int) -> int:
    if row.metric == FIRST_LAUNCH:
        return FIRST_LAUNCHES[info.kind]
    if row.variant == WARM and info.kind == "gpu":
        return WARM_LAUNCHES  # they are cheap, and more of them average over more of the host's drift
    total = WARM_LAUNCHES if row.variant == WARM else SLOW_LAUNCHES
    return max(math.ceil(total / rounds), FEWEST_LAUNCHES)


def _source(case: Case, api: Api) -> str:
    """Return the tiny kernel's source. The oldest runs did not store it, and get the current one."""
    return case.sources.get(api) or read_source(builtin("clock", api))


def _steps_on(worker: Worker, case: Case, context: RunContext) -> Iterator[Step]:
    """Yield the steps of one API."""
    info = worker.device
    source = _source(case, info.backend)
    why_no_gpu_clock = _why_no_gpu_clock(worker)
    for function, rows in methods(info.backend, gpu_clock=not why_no_gpu_clock):
        count = _launches_in_a_round(rows[0], info, context.options.most_rounds)
        if function is measure.driver_timestamps and info.backend == "cuda":
            # Tracing with CUPTI slows every launch of its process, so it gets a worker of its own.
            tracer = context.worker(info.backend, info, tracing=True)
            yield Step(tracer, function, rows, (source, count), EXTRA_SECONDS, most_rounds=TRACED_ROUNDS)
        else:
            step = Step(worker, function, rows, (source, count), EXTRA_SECONDS, at_once=not info.exclusive)
            if info.kind == "gpu" and rows[0].variant == WARM and rows[0].metric != FIRST_LAUNCH:
                step.wanted_rounds = WARM_ROUNDS_ON_GPU
            yield step
    if why_no_gpu_clock:
        rows = blanks(WARM, GPU_CLOCK, [CALL_TO_START])
        yield Step(worker, measure.starts, rows, failure=Unsupported(why_no_gpu_clock))


class Latency(Suite):
    name = "latency"
    summaries: Mapping[str, str] = {name: "How long a kernel takes from submit to start, and to return"}

    def default(self, options: Options) -> Iterable[str]:
        return [] if options.size else self.summaries

    def cases(self, name: str, options: Options) -> list[Case]:
        sources = {api: read_source(builtin("clock", api)) for api in APIS}
        hashes = {api: digest(source) for api, source in sources.items()}
        return [Case(suite=name, benchmark=name, sources=sources, hashes=hashes)]

    def comes_first(self, case: Case, card: Card) -> bool:
        return True

    def steps(self, cases: Sequence[Case], context: RunContext) -> Iterator[Step]:
        [case] = cases
        context.run.append(case)
        for worker in context.workers:
            yield from _steps_on(worker, case, context)

    def reproduce(
        self, case: Case, row: Measurement, header: Header, files: dict[str, bytes], recorded: Recorded
    ) -> dict[str, Any] | None:
        """Describe a round trip of the tiny kernel, which is all of `latency` that the script can measure."""
        if row.metric != ROUND_TRIP or row.variant == FRESH or row.backend == "cpu":
            return None
        files[f"clock.{SUFFIXES[row.backend]}"] = _source(case, row.backend).encode()
        return {"idle": 0 if row.variant == WARM else IDLE_SECONDS}
