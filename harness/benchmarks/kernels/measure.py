"""The worker's part of one round: timing a kernel pair, or a library that does the same job."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.declare.arguments import Input, Output
from harness.declare.ref import Ref
from harness.model.launch import Call
from harness.model.records import Measurement
from harness.worker.activity import compiling
from harness.worker.device_context import DeviceContext
from harness.worker.problem import Bound, Problem
from harness.worker.workload import Budget, Work, measure_on_device

BUDGETS = {
    "gpu": Budget(seconds=0.02, least=5, most=20, warm_up=0.005, agreement=0.003),
    "cpu": Budget(seconds=0.02, least=3, most=20, warm_up=0.005),
}
BRIEF_BUDGET = Budget(seconds=0.004, least=3, most=9, warm_up=0.002)  # for a declaration that asks for it
LIBRARY_QUEUEING = 0.002  # the seconds that Python may take to queue a library's call


def measure(
    context: DeviceContext, rows: list[Measurement], ref: Ref, calls: list[Call], sources: Sequence[str] = ()
) -> list[Measurement]:
    """Time and verify a kernel's launches, and fill its one row. `sources` may give each launch other source code."""
    [blank] = rows
    problem = Problem(context, ref, blank.size, rotate=True, lead_in=True, guard_front=True)
    workloads = problem.bind(calls, sources)
    budget = BRIEF_BUDGET if problem.benchmark.brief else BUDGETS[context.info.kind]
    row = measure_on_device(context.timer, blank, workloads, budget)

    if context.probe:  # the sensors are read after the timing, while one more launch keeps the device busy
        workloads[0].reset()
        for launch in workloads[0].launches:
            launch()
        context.device.flush()
    sensors = context.sensors()
    context.device.finish()

    footprint = problem.footprint if problem.benchmark.peak == "memory" else 0
    if ref.path:  # a user's data may change from run to run
        row = replace(row, data=f"seed {context.options.seed} {problem.values.checksum()}")
    resources = context.resources(problem.benchmark, calls, sources)
    return [replace(row, footprint=footprint, resources=resources, sensors=sensors)]


def _library_workload(library: str, bound: Bound) -> Work:
    """Return the library's call on one copy of the problem's arrays."""
    from harness.backends.libraries import Job

    operands = []
    for name, declared in bound.problem.benchmark.arrays.items():
        if isinstance(declared, Input | Output):
            array = bound.arrays[name]
            operands.append((array.buffer, array.dtype, array.length))
    job = Job(library, operands)

    def reset() -> None:
        job.poison()
        bound.reset()

    def verify(inputs: bool) -> float:
        job.collect()
        return bound.verify(inputs)

    return Work([job.launch], reset, verify)


def measure_library(context: DeviceContext, rows: list[Measurement], ref: Ref) -> list[Measurement]:
    """Time a library on the same arrays as our kernels, and verify it against the same reference."""
    [blank] = rows
    problem = Problem(context, ref, blank.size, rotate=True, lead_in=True, guard_front=True)
    workloads = [_library_workload(blank.library, Bound(problem, arrays, [])) for arrays in problem.copies]
    with compiling():  # CuPy builds its kernels at the first call
        workloads[0].launches[0]()
    context.device.finish()
    return [measure_on_device(context.timer, blank, workloads, BUDGETS["gpu"], LIBRARY_QUEUEING)]
