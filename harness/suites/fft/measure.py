"""One transform by one implementation: planning, execution and transfers apart."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from harness.backends.protocol import Launch, Transformer
from harness.declare.ref import Ref
from harness.errors import Unsupported
from harness.runs.records import BOUND_US, Call, Measurement
from harness.suites.fft import reference
from harness.suites.fft.transforms import Transform
from harness.worker.arrays import DeviceArray
from harness.worker.problem import Problem, needs_lead_in
from harness.worker.rig import Rig
from harness.worker.workload import Budget, Work, Workload, by_clock, measure_on_device, measure_on_host, sample


@dataclass
class Implementation:
    copies: Sequence[Workload]  # the last is timed, and any before it lead in
    upload: Launch
    download: Callable[[], NDArray[Any]]
    planning: float  # seconds to build it, and to run it for the first time
    error: float = 0


def _budget(t: Transform) -> Budget:
    """A slow transform is steady enough with one sample for each round."""
    return Budget(0.015, 3 if t.points < 2**22 else 1, 25)


def _library(make: Callable[[], Transformer], t: Transform, seed: int, rig: Rig | None) -> Implementation:
    finish = rig.device.finish if rig else lambda: None
    signal, started = reference.signal(t, seed), time.perf_counter()
    engine = make()
    planning = time.perf_counter() - started
    engine.load(signal)
    # An inverse may overwrite the spectrum, so that is checked now: two transforms that do nothing pass a round trip.
    planning += by_clock([*engine.forward, finish])
    error = reference.check(engine.spectrum(), t, seed, True) if t.real else 0
    planning += by_clock([*engine.inverse, finish])
    result = engine.restored if t.real else engine.spectrum

    def on_host() -> float:
        return reference.check(result(), t, seed, not t.real)

    def verify(_: bool) -> float:
        if not rig:
            return on_host()
        return DeviceArray(rig, "result", t.dtype, t.points, buffer=engine.result()).verify((t, seed), on_host)

    work = Work([*engine.forward, *engine.inverse], engine.poison, verify)
    return Implementation([work], partial(engine.load, signal), result, planning, error)


def _device_library(rig: Rig, t: Transform, library: str) -> Transformer:
    if library == "cupy.fft":
        from harness.backends.cufft import CupyFft

        return CupyFft(t.real)
    try:
        from harness.backends.vkfft import VkFft
    except (ImportError, OSError) as error:
        raise Unsupported(f"pyvkfft does not load: {error}") from None
    return VkFft(rig.device, t.real, t.shape, t.dtype)


def _ours(rig: Rig, t: Transform, ref: Ref, choices: list[list[Call]]) -> Implementation:
    """With the first of the `choices` whose work-groups the compiled kernels allow."""
    problem, started = Problem(rig, ref, t.points, lead_in=True), time.perf_counter()
    for calls in choices:
        with suppress(Unsupported):
            *lead_in, bound = problem.bind(calls)
            break
    else:
        raise Unsupported("our FFT kernels need larger work-groups, or more of them, than the device allows")
    planning = time.perf_counter() - started
    bound.reset()
    planning += by_clock([*bound.launches, rig.device.finish])
    upload = partial(rig.device.write, bound.arrays["signal"].buffer, problem.values.given("signal"))
    return Implementation([*lead_in, bound], upload, bound.arrays["restored" if t.real else "spectrum"].read, planning)


def _finished(rows: list[Measurement], measured: list[Measurement], found: Implementation) -> list[Measurement]:
    """Only the first round plans from cold caches. Each row gets the implementation's largest error."""
    planned = [replace(row, samples=[found.planning]) for row in rows if row.metric == "plan" and row.round == 0]
    error = max(found.error, *(row.error or 0 for row in measured))
    return [replace(row, error=error) for row in planned + measured]


def on_cpu(rows: list[Measurement], t: Transform, seed: int) -> list[Measurement]:
    from harness.suites.fft.cpu import CpuFft

    seed = reference.seed_from(np.random.default_rng(seed))
    found = _library(partial(CpuFft, t, rows[0].library), t, seed, None)
    return _finished(rows, [sample(found.copies, by_clock, _budget(t)).fill(rows[1])], found)


def on_device(
    rig: Rig, rows: list[Measurement], t: Transform, ref: Ref, choices: list[list[Call]]
) -> list[Measurement]:
    _, call, timed, whole = rows
    seed, budget = reference.seed_from(rig.rng()), _budget(t)
    with rig.timer.unprofiled():
        if call.library:
            make = partial(_library, partial(_device_library, rig, t, call.library), t, seed, rig)
            found, nbytes = make(), t.points * t.dtype.itemsize * (3 if t.real else 2)
            if needs_lead_in(rig.side, nbytes, 3 * nbytes):
                found.copies = [*make().copies, *found.copies]
        else:
            found = _ours(rig, t, ref, choices)
    resident, results = found.copies[-1], list[NDArray[Any]]()

    def reset() -> None:
        results.clear()
        resident.reset()

    repeated = [launch for _ in range(int(whole.work)) for launch in resident.launches]
    launches = [found.upload, *repeated, lambda: results.append(found.download())]
    there_and_back = Work(launches, reset, lambda _: reference.check(results[0], t, seed, not t.real))
    call = measure_on_host(rig.timer, call, resident, budget)
    timed = measure_on_device(rig.timer, timed, found.copies, budget, 3 * median(call.samples) if call.library else 0)
    if call.library:  # each of whose calls launches a kernel or two
        timed = replace(timed, bound_us=2 * BOUND_US * len(resident.launches))
    measured = [call, timed, measure_on_host(rig.timer, whole, there_and_back, budget)]
    return _finished(rows, measured, found)
