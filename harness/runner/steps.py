"""The steps of a round: what each worker is asked, and the rows that the answer fills."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from harness.errors import Failure, Unsupported
from harness.lanes.lane import Lane
from harness.machine import limits
from harness.runner.plan import OFFLOAD, Choice, Plan, rounds
from harness.runs.records import Measurement
from harness.suites.fft import measure as fft
from harness.suites.fft.transforms import Transform
from harness.suites.latency import measure as latency
from harness.suites.offload import measure as offload
from harness.suites.transfer import measure as transfer
from harness.tuning import trials as kernels
from harness.tuning.tuner import patience

LAUNCHES = 1000
CPU_ROUNDS = 3


@dataclass
class Step:
    lane: Lane
    function: Callable[..., list[Measurement]]
    rows: list[Measurement]
    args: tuple[Any, ...] = ()
    extra_seconds: float = 0
    most_rounds: int = sys.maxsize
    failure: Failure | None = None  # known beforehand


def _unless(reason: str) -> Failure | None:
    return Unsupported(reason) if reason else None


def kernel_steps(lane: Lane, choice: Choice, failure: Failure | None, plan: Plan) -> Iterator[Step]:
    benchmark = choice.ref.benchmark
    if choice.ref == OFFLOAD:
        for size in (size for size in plan.offload if size <= choice.size):
            rows = offload.blanks(size, choice.config, transfers=lane.backend != "cpu")
            yield Step(lane, offload.measure, rows, extra_seconds=patience(OFFLOAD, size), failure=failure)
        return
    row = Measurement(
        benchmark=benchmark.name,
        variant=benchmark.variant,
        size=choice.size,
        wanted_size=choice.wanted,
        metric=benchmark.metric,
        method=lane.method,
        unit=benchmark.unit,
        work=benchmark.work(choice.size),
        config=choice.config,
        math=lane.options.math,
        reason=benchmark.note,
    )
    yield Step(lane, kernels.measure, [row], (choice.ref,), patience(choice.ref, choice.size), failure=failure)


def transfer_steps(lanes: list[Lane]) -> Iterator[Step]:
    chosen = lanes[0].options.size
    sides = [lane.side for lane in lanes if lane.side]
    for memory, usual in transfer.SIZES.items():
        size = wanted = chosen or usual
        while not chosen and size > 1 and any(limits.transfer_misfit(side, size, False) for side in sides):
            size //= 2
        for lane, side in zip(lanes, sides, strict=True):
            failure = _unless(limits.transfer_misfit(side, size, bool(chosen)))
            yield Step(lane, transfer.measure, transfer.blanks(size, memory, wanted), (), size / 2e6, failure=failure)


def fft_steps(lanes: list[Lane], cpu: Lane, transform: Transform) -> Iterator[Step]:
    options = cpu.options
    chosen, extra = bool(options.shapes or options.size), transform.points * options.transforms / 2e5
    libraries = {"cuda": ["cupy.fft", ""], "opencl": ["VkFFT", ""] if find_spec("pyvkfft") else [""]}
    for lane in lanes:
        failure = _unless(limits.transform_misfit(lane.side, transform, chosen))
        for library in libraries[lane.backend]:
            rows = fft.blanks(transform, library, options.transforms)
            yield Step(lane, fft.on_device, rows, (transform,), extra, failure=failure)
    failure = _unless(limits.transform_misfit(None, transform, chosen))
    for library in fft.CPU_LIBRARIES[: 3 if find_spec("pyfftw") else 2]:
        rows = fft.blanks(transform, library, 1)
        yield Step(cpu, fft.on_cpu, rows, (transform, options.seed), extra, CPU_ROUNDS, failure)


def latency_steps(lane: Lane, tracer: Lane) -> Iterator[Step]:
    """CUDA's own stamps come from the tracer, in a single round."""
    assert lane.side
    gpu_clock = "ptx" in lane.side.features
    count = max(-(-LAUNCHES // rounds(lane.options)), 100)
    for function, rows in latency.plan(lane.backend, gpu_clock):
        if function is latency.driver_stamps and lane.backend == "cuda":
            yield Step(tracer, function, rows, (LAUNCHES,), 30, most_rounds=1)
        else:
            # Warm launches are cheap, and more of them span more of the host's moods.
            warm = lane.side.kind == "gpu" and not rows[0].variant
            yield Step(lane, function, rows, (max(count, LAUNCHES) if warm else count,), 30)
    if not gpu_clock:
        rows = latency.blanks("", latency.GPU_CLOCK, ["call_to_start"])
        yield Step(lane, latency.round_trips, rows, failure=Unsupported("needs an NVIDIA card, Kepler or later"))
