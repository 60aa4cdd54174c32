"""A kernel pair with a third implementation: what OpenCL's compiler wrote, assembled and launched by CUDA's driver."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median

from msgspec.structs import replace

from harness.declare.ref import Ref
from harness.errors import Failure, Unsupported
from harness.lanes.bench import Bench
from harness.runs.records import CROSSED, Backend, Call, Case, Options, Setting
from harness.suites.crossover.ptx import cross
from harness.suites.kernels.measure import measure
from harness.suites.kernels.suite import Kernels, ref_of
from harness.suites.suite import Step
from harness.worker.rig import Rig


def ptx_of(rig: Rig, ref: Ref, calls: Sequence[Call]) -> list[str]:
    return [rig.compiled(ref.benchmark.sources["opencl"], call).ptx.decode() for call in calls]


def _attempt(cuda: Step, opencl: Step, case: Case, setting: Setting) -> tuple[float, Step]:
    """The crossed kernels in one configuration, and their seconds. They are held to what OpenCL recorded."""
    recordings = tuple(replace(r, backend="cuda") for r in case.recordings if r.backend == "opencl")
    ref = dataclasses.replace(ref_of(case), recordings=recordings)
    crossed = list(map(cross, opencl.lane.call(0, ptx_of, ref, setting.calls), setting.calls))
    rows = [replace(opencl.rows[0], library=CROSSED, config=setting.config, reason="")]
    args = ref, [call for _, call in crossed], [ptx for ptx, _ in crossed]
    try:
        [row] = cuda.lane.call(opencl.extra_seconds, measure, rows, *args)
    except Failure as failure:
        raise Unsupported(f"under CUDA its PTX gave: {failure}") from None
    return median(row.samples), Step(cuda.lane, measure, rows, args, opencl.extra_seconds)


class Crossover(Kernels):
    name = "crossover"
    summaries: Mapping[str, str] = {}

    def knows(self, name: str) -> bool:
        return False

    def default(self, options: Options) -> Iterable[str]:
        return []

    def beside_cuda(self, steps: Mapping[Backend, Step], case: Case, bench: Bench) -> Iterator[Step]:
        """In the better of the two APIs' configurations: a driver that is slow in one moves OpenCL's optimum."""
        if "opencl" not in steps or any(step.failure for step in steps.values()):
            return
        cuda, opencl = steps["cuda"], steps["opencl"]
        timed, failures = [], []
        for setting in (case.settings["opencl"], *opencl.also_kept):
            try:
                timed.append(_attempt(cuda, opencl, case, setting))
            except Failure as failure:
                failures.append(Unsupported(str(failure)))
        if timed:
            yield min(timed, key=lambda attempt: attempt[0])[1]
        else:
            yield Step(cuda.lane, measure, [replace(opencl.rows[0], library=CROSSED)], failure=failures[0])
