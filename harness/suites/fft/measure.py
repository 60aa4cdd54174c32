"""One transform by one implementation: planning, execution and transfers apart, checked against float64."""

import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from harness.backends.protocol import Launch, Transformer
from harness.errors import Unsupported, WrongResult
from harness.runs.records import DEVICE_TIMER, HOST_CLOCK, Measurement
from harness.suites.fft.stockham import Stockham
from harness.suites.fft.transforms import Transform
from harness.worker.rig import Rig, once
from harness.worker.timer import BOUND_US, collect

CPU_LIBRARIES = ("SciPy, 1 core", "SciPy, all cores", "FFTW")


def blanks(transform: Transform, library: str, transforms: int) -> list[Measurement]:
    row = partial(
        Measurement,
        benchmark="fft",
        variant=transform.variant,
        size=transform.points,
        library=library,
        unit="us",
    )
    # Python, allocation and page faults make the host's times too unsteady for a verdict.
    rows = [row(metric=metric, method=HOST_CLOCK, informative=True) for metric in ("plan", "call")]
    if library in CPU_LIBRARIES:
        return rows
    shared = HOST_CLOCK + (f", {transforms} for each transfer" if transforms > 1 else "")
    return [
        *rows,
        row(metric="device", method=DEVICE_TIMER),
        row(metric="end_to_end", method=shared, work=transforms, informative=True),
    ]


@lru_cache(maxsize=1)
def _case(transform: Transform, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """A random signal, and its spectrum from NumPy in double precision."""
    parts = transform.points * (1 if transform.real else 2)
    signal = np.random.default_rng(seed).random(parts, np.float64 if transform.double else np.float32) - 0.5
    signal = signal.view(transform.dtype).reshape(transform.shape)

    def reference() -> bytes:
        wide = signal.astype(np.result_type(signal, np.float64))
        return (np.fft.rfft2(wide) if transform.real else np.fft.fft(wide)).tobytes()

    stored = once(repr((transform, seed)), reference) if transform.points <= 2**22 else reference()
    return signal, np.frombuffer(stored, np.complex128).reshape(transform.spectrum_shape)


def check(name: str, got: NDArray[Any], want: NDArray[Any], transform: Transform) -> float:
    """The largest error of any element, relative to the root mean square. A norm would hide one bad element."""
    worst = energy = 0.0
    got, want = got.ravel(), want.ravel()
    for start in range(0, len(want), 2**15):
        piece = want[start : start + 2**15]
        error = float(np.abs(got[start : start + 2**15] - piece).max())
        worst = max(worst, math.inf if math.isnan(error) else error)
        energy += float(np.square(piece.view(piece.real.dtype)).sum())
    error = worst / math.sqrt(energy / len(want))
    if error > (allowed := 20 * np.finfo(transform.dtype).eps * math.log2(2 * transform.points)):
        raise WrongResult(f"{name} is off by {error:.2g} of its typical value, where rounding allows {allowed:.2g}")
    return error


def _sampling(each: float) -> tuple[float, int, int]:
    """Seconds, and the least and most samples. A slow transform is steady enough with one for each round."""
    return 0.015, 3 if each < 0.03 else 1, 25


def _run(launches: Sequence[Launch], finish: Callable[[], None]) -> float:
    started = time.perf_counter()
    for launch in launches:
        launch()
    finish()
    return time.perf_counter() - started


def _plan_and_call(
    rows: list[Measurement],
    transform: Transform,
    seed: int,
    make: Callable[[], Transformer],
    finish: Callable[[], None],
) -> tuple[Transformer, list[Measurement], float]:
    """Fill the rows `plan` and `call`. Also returns the error."""
    signal, spectrum = _case(transform, seed)
    started = time.perf_counter()
    engine = make()
    planning = time.perf_counter() - started
    engine.load(signal)
    if isinstance(engine, Stockham):
        engine.poison()
    # The forward transform is checked by itself: two transforms that do nothing pass a round trip.
    first = _run(engine.forward, finish)
    error = check("the spectrum", engine.spectrum(), spectrum, transform)
    first += _run(engine.inverse, finish)

    call_once = partial(_run, [*engine.forward, *engine.inverse], finish)
    # The first call may have been slow only because it planned or compiled.
    samples, rejected = collect(call_once, *_sampling(0 if transform.points < 2**21 else first))
    if transform.real:
        error = max(error, check("the signal, there and back,", engine.restored(), signal, transform))
    plan, call = rows[:2]
    # Only the first round plans from cold caches.
    planned = [replace(plan, samples=[planning + first])] if plan.round == 0 else []
    return engine, [*planned, replace(call, samples=samples, rejected=rejected)], error


def on_cpu(rows: list[Measurement], transform: Transform, seed: int) -> list[Measurement]:
    from harness.suites.fft.cpu import CpuFft

    _, measured, error = _plan_and_call(
        rows, transform, seed, partial(CpuFft, transform, rows[0].library), lambda: None
    )
    return [replace(row, error=error) for row in measured]


def _engine(rig: Rig, transform: Transform, library: str) -> Transformer:
    if library == "cupy.fft":
        from harness.backends.cufft import CupyFft

        return CupyFft(transform.real)
    if library == "VkFFT":
        try:
            from harness.backends.vkfft import VkFft
        except (ImportError, OSError) as error:
            raise Unsupported(f"pyvkfft does not load: {error}") from None
        return VkFft(rig.device, transform.real, transform.shape, transform.dtype)
    return Stockham(rig, transform)


def on_device(rig: Rig, rows: list[Measurement], transform: Transform) -> list[Measurement]:
    *_, on_timer, whole = rows
    signal, spectrum = _case(transform, rig.options.seed)
    rig.device.profile(False)
    try:
        make = partial(_engine, rig, transform, whole.library)
        engine, measured, error = _plan_and_call(rows, transform, rig.options.seed, make, rig.device.finish)
        sampling = _sampling(measured[-1].samples[0])
        results: list[NDArray[Any]] = []

        def end_to_end() -> None:
            results.clear()
            engine.load(signal)
            _run([*engine.forward, *engine.inverse] * int(whole.work), lambda: None)
            results.append(engine.restored() if transform.real else engine.spectrum())

        samples, rejected = collect(partial(_run, [end_to_end], rig.device.finish), *sampling)
        check("the result", results[0], signal if transform.real else spectrum, transform)
        measured.append(replace(whole, samples=samples, rejected=rejected))
    finally:
        rig.device.profile(True)

    launches = [*engine.forward, *engine.inverse]
    enqueue = min(_run(launches, lambda: None) for _ in range(2)) if whole.library else 0
    rig.device.finish()

    def summed() -> float | None:
        """Each launch is timed by itself, since the APIs leave different gaps between launches."""
        times = [seconds for launch in launches if (seconds := rig.timer.sample(launch, enqueue))]
        return sum(times) if len(times) == len(launches) else None

    samples, rejected = rig.timer.samples(summed, *sampling)
    bound = BOUND_US * len(launches)
    measured.append(replace(on_timer, samples=samples, rejected=rejected, method=rig.timer.method, bound_us=bound))
    return [replace(row, error=error) for row in measured]
