"""A CUDA kernel's PTX, compiled by the driver. NVRTC's own machine code is the same under every driver."""

from msgspec.structs import replace

from harness.backends.protocol import FROM_PTX
from harness.benchmarks.kernels.measure import measure
from harness.benchmarks.suite import Step, skipped
from harness.declare.ref import Ref
from harness.machine import limits
from harness.model.launch import Call
from harness.model.metrics import DRIVER_JIT
from harness.model.records import Measurement
from harness.worker.device_context import DeviceContext


def measure_from_ptx(context: DeviceContext, rows: list[Measurement], ref: Ref, calls: list[Call]) -> list[Measurement]:
    """Time and verify the launches as `measure` does, with each kernel loaded from the PTX that NVRTC made of it."""
    stages = context.with_sources(ref.benchmark, calls, ())
    listings = [context.compiled(source, call).ptx_text for source, call in stages]
    ptx_calls = [replace(call, options=[FROM_PTX]) for call in calls]
    return measure(context, rows, ref, ptx_calls, listings)


def driver_jit_step(kernel_step: Step) -> Step:
    """Return the step that measures the kernel of a CUDA step in the same configuration, but from its PTX."""
    [kernel_row] = kernel_step.rows
    row = replace(kernel_row, library=DRIVER_JIT, reason="", about=replace(kernel_row.about, single="", headline=False))
    worker = kernel_step.worker
    failure = skipped(limits.ptx_too_new(worker.device))
    step = Step(worker, measure_from_ptx, [row], kernel_step.args, kernel_step.extra_seconds, failure=failure)
    step.wanted_rounds = kernel_step.wanted_rounds
    return step
