"""The worker's part of `fft`: timing one implementation's planning, its calls, and its calls with copies."""

from functools import lru_cache
from statistics import median

import numpy as np
from msgspec.structs import replace

from harness.backends.direct import run_all
from harness.benchmarks.fft import reference
from harness.benchmarks.fft.implementations import Array, Implementation, cpu_library, device_library, our_kernels
from harness.benchmarks.fft.transforms import Transform
from harness.declare.ref import Ref
from harness.model.device import DeviceInfo
from harness.model.launch import THREADS, Call
from harness.model.metrics import BOUND_US, DEVICE_TIME, PAGEABLE_CALL, PINNED_CALL, PLAN, RESIDENT_CALL
from harness.model.records import Measurement
from harness.worker.device_context import DeviceContext
from harness.worker.workload import Budget, Work, Workload, measure_on_device, sample_warm

LARGE = 2**22  # points. A transform this large is slow, and steady enough with fewer samples
LEAST_QUEUEING = 0.002  # the seconds that Python is given to queue a library's kernels


def _device_budget(transform: Transform, info: DeviceInfo) -> Budget:
    """Return the budget of samples by the device's timer."""
    if info.kind == "gpu":
        least = 7
    elif transform.points < LARGE:
        least = 3
    else:
        least = 1
    return Budget(seconds=0.015, least=least, most=25)


def _call_budget(transform: Transform, on_gpu: bool = False) -> Budget:
    """Return the budget of samples by the host's clock. A CPU's threads take longer to reach a steady pace."""
    least = 3 if transform.points < LARGE else 2
    if on_gpu:
        return Budget(seconds=0.01, least=least, most=60, warm_up=0.005)
    return Budget(seconds=0.015, least=least, most=60, warm_up=0.01)


def _all_rows(plan: Measurement, measured: list[Measurement], implementation: Implementation) -> list[Measurement]:
    """Return the filled row of the planning and the measured rows, each with the implementation's largest error."""
    error = max(implementation.error, *(row.error or 0 for row in measured))
    rows = [replace(plan, samples=[implementation.planning]), *measured]
    return [replace(row, error=error) for row in rows]


def on_cpu(rows: list[Measurement], transform: Transform, seed: int) -> list[Measurement]:
    """Time one of the CPU's libraries, on the number of threads that its rows have."""
    plan, call = rows
    implementation = cpu_library(transform, call.library, call.config.get(THREADS, 1), seed)
    samples = sample_warm(implementation.resident, _call_budget(transform))
    return _all_rows(plan, [samples.fill(call)], implementation)


@lru_cache(maxsize=2)
def _host_arrays(context: DeviceContext, transform: Transform, pinned: bool) -> tuple[Array, Array]:
    """Return a source and a target. New ones are slow to make, so the implementations of a transform share them."""

    def allocate() -> Array:
        if pinned:
            return context.device.pinned(transform.signal_bytes).view(transform.dtype).reshape(transform.shape)
        return np.empty(transform.shape, transform.dtype)

    return allocate(), allocate()


def _with_copies(
    context: DeviceContext, row: Measurement, implementation: Implementation, transform: Transform, seed: int
) -> Workload:
    """Return a workload of the upload, as many transforms as the row's `work`, and the download."""
    source, target = _host_arrays(context, transform, row.metric == PINNED_CALL)
    source[...] = reference.signal(transform, seed)

    def reset() -> None:
        # The device's input is poisoned too, or an upload that does nothing would pass.
        target[...] = np.nan
        run_all(implementation.uploading(target))
        implementation.resident.reset()

    def verify(inputs: bool) -> float:
        return reference.check(target, transform, seed, is_spectrum=not transform.real)

    transforms = list(implementation.resident.launches) * int(row.work)
    launches = [*implementation.uploading(source), *transforms, *implementation.downloading(target)]
    return Work(launches, reset, verify)


def _by_host_clock(
    context: DeviceContext, row: Measurement, implementation: Implementation, transform: Transform, seed: int
) -> Measurement:
    """Time calls as their caller sees them, with or without the copies as the row's metric says."""
    if row.metric == RESIDENT_CALL:
        workload = implementation.resident
    else:
        workload = _with_copies(context, row, implementation, transform, seed)
    budget = _call_budget(transform, on_gpu=context.info.kind == "gpu")
    return sample_warm(workload, budget, context.device.finish).fill(row)


def _by_device_timer(
    context: DeviceContext, row: Measurement, implementation: Implementation, transform: Transform, call_seconds: float
) -> Measurement:
    """Time the kernels alone. `call_seconds` is what a whole call took by the host's clock."""
    budget = _device_budget(transform, context.info)
    if not row.library:
        return measure_on_device(context.timer, row, implementation.copies, budget)
    # The device must stay busy while Python queues a library's kernels, which takes longer from cold host caches.
    queueing = max(6 * call_seconds, LEAST_QUEUEING)
    timed = measure_on_device(context.timer, row, implementation.copies, budget, queueing)
    kernels = 2 * len(implementation.resident.launches)  # each of a library's calls launches one or two
    return replace(timed, bound_us=BOUND_US * kernels)


def on_device(
    context: DeviceContext, rows: list[Measurement], transform: Transform, ref: Ref, choices: list[list[Call]]
) -> list[Measurement]:
    """Time the library that the rows name, or else our own kernels with the first of the `choices` that fits."""
    blanks = {row.metric: row for row in rows}
    library = rows[0].library
    seed = reference.seed_from(context.rng())
    with context.timer.unprofiled():
        if library:
            implementation = device_library(context, transform, library, seed)
        else:
            implementation = our_kernels(context, transform, ref, choices)
        resident = _by_host_clock(context, blanks[RESIDENT_CALL], implementation, transform, seed)
        with_copies = []
        for row in rows:
            if row.metric in (PAGEABLE_CALL, PINNED_CALL):
                with_copies.append(_by_host_clock(context, row, implementation, transform, seed))

    device_time = _by_device_timer(context, blanks[DEVICE_TIME], implementation, transform, median(resident.samples))
    return _all_rows(blanks[PLAN], [resident, device_time, *with_copies], implementation)
