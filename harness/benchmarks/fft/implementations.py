"""Setting up one transform, by a library or by our own kernels, in a form that can be timed and verified."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.backends.protocol import Launch, Transformer
from harness.benchmarks.fft import reference
from harness.benchmarks.fft.libraries import CUPY_FFT
from harness.benchmarks.fft.transforms import Transform
from harness.declare.ref import Ref
from harness.errors import Unsupported
from harness.model.launch import Call
from harness.worker.activity import compiling
from harness.worker.arrays import DeviceArray
from harness.worker.device_context import DeviceContext
from harness.worker.problem import Bound, Problem, needs_lead_in
from harness.worker.workload import Work, Workload, by_clock

Array = NDArray[Any]


@dataclass
class Implementation:
    # The transform on data that is in place. The last copy is timed. Any before it only lead in, so that the timed one
    # finds the caches as a launch left them.
    copies: Sequence[Workload]
    uploading: Callable[[Array], list[Launch]]  # returns the calls that copy a host array to the input
    downloading: Callable[[Array], list[Launch]]  # returns the calls that copy the output to a host array
    planning: float  # the seconds to build it, and to run it for the first time
    error: float = 0  # of what was verified while it was set up

    @property
    def resident(self) -> Workload:
        """The copy that is timed."""
        return self.copies[-1]


def _nothing_to_wait_for() -> None:
    pass


def _from_library(
    make_engine: Callable[[], Transformer], transform: Transform, seed: int, context: DeviceContext | None
) -> Implementation:
    """Build a library's engine and run it once, timing both as planning. A CPU's library has no `context`."""
    finish = context.device.finish if context else _nothing_to_wait_for
    signal = reference.signal(transform, seed)
    started = time.perf_counter()
    with compiling():
        engine = make_engine()
    planning = time.perf_counter() - started
    engine.load(signal)
    planning += by_clock([*engine.forward, finish])
    # Two transforms that do nothing would pass a round trip, so the spectrum is verified too. That must happen now,
    # because the inverse may overwrite it.
    error = 0.0
    if transform.real:
        error = reference.check(engine.spectrum(), transform, seed, is_spectrum=True)
    planning += by_clock([*engine.inverse, finish])

    def verify_on_host() -> float:
        if transform.real:
            return reference.check(engine.restored(), transform, seed, is_spectrum=False)
        return reference.check(engine.spectrum(), transform, seed, is_spectrum=True)

    def verify(inputs: bool) -> float:
        if not context:
            return verify_on_host()
        output = DeviceArray(context, "result", transform.dtype, transform.points, buffer=engine.result())
        return output.verify((transform, seed), verify_on_host)

    return Implementation(
        copies=[Work([*engine.forward, *engine.inverse], engine.poison, verify)],
        uploading=lambda source: [partial(engine.upload, source)],
        downloading=lambda target: [partial(engine.download, target)],
        planning=planning,
        error=error,
    )


def cpu_library(transform: Transform, library: str, threads: int, run_seed: int, rough: bool = False) -> Implementation:
    """Set up one of the CPU's libraries. With `rough`, FFTW guesses its plan."""
    from harness.benchmarks.fft.cpu import CpuFft  # SciPy is slow to import, and a device's worker does not need it

    started = time.perf_counter()
    engine = CpuFft(transform, library, threads, rough)
    building = time.perf_counter() - started + engine.planned_earlier
    seed = reference.seed_from(np.random.default_rng(run_seed))  # as on a device, so that both get the same signal
    implementation = _from_library(lambda: engine, transform, seed, None)
    implementation.planning += building
    return implementation


def device_engine(context: DeviceContext, transform: Transform, library: str) -> Transformer:
    """Return the backend's wrapper of the device's library."""
    if library == CUPY_FFT:
        from harness.backends.cufft import CupyFft

        return CupyFft(transform.real)
    try:
        from harness.backends.vkfft import VkFft
    except (ImportError, OSError) as error:
        raise Unsupported(
            f'pyvkfft does not load: {error}; in the checkout, run `pip install ".[vkfft]"` again'
        ) from None
    return VkFft(context.device, transform.real, transform.shape, transform.dtype)


def device_library(context: DeviceContext, transform: Transform, library: str, seed: int) -> Implementation:
    """Set up the device's library, with a second copy to lead in if the data is larger than the cache."""
    if library == CUPY_FFT:
        from harness.backends.cufft import make_room

        make_room()
    make_engine = partial(device_engine, context, transform, library)
    implementation = _from_library(make_engine, transform, seed, context)
    arrays = 3 if transform.real else 2  # the signal, the spectrum and any restored signal
    nbytes = arrays * transform.signal_bytes
    if needs_lead_in(context.info, nbytes, 3 * nbytes):
        lead_in = _from_library(make_engine, transform, seed, context)
        implementation.copies = [*lead_in.copies, *implementation.copies]
    return implementation


def _bind_first_that_fits(problem: Problem, choices: list[list[Call]]) -> list[Bound]:
    for calls in choices:
        with suppress(Unsupported):
            return problem.bind(calls)
    raise Unsupported("our FFT kernels need larger work-groups, or more of them, than the device allows")


def our_kernels(context: DeviceContext, transform: Transform, ref: Ref, choices: list[list[Call]]) -> Implementation:
    """Set up our own kernels, with the first of the `choices` of launches whose work-groups the driver allows."""
    problem = Problem(context, ref, transform.points, lead_in=True)
    started = time.perf_counter()
    copies = _bind_first_that_fits(problem, choices)
    planning = time.perf_counter() - started
    timed = copies[-1]
    timed.reset()
    planning += by_clock([*timed.launches, context.device.finish])
    output = "restored" if transform.real else "spectrum"
    return Implementation(
        copies=copies,
        uploading=partial(context.device.writing, timed.arrays["signal"].buffer),
        downloading=partial(context.device.reading, timed.arrays[output].buffer),
        planning=planning,
    )
