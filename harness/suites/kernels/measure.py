"""One round of a kernel pair, in a worker."""

from msgspec.structs import replace

from harness.declare.ref import Ref
from harness.runs.records import Call, Measurement
from harness.worker.problem import Problem
from harness.worker.rig import Rig
from harness.worker.workload import Budget, measure_on_device

BUDGET = Budget(seconds=0.02, least=5, most=20, warm_up=0.005)


def measure(rig: Rig, rows: list[Measurement], ref: Ref, calls: list[Call]) -> list[Measurement]:
    problem = Problem(rig, ref, rows[0].size, rotate=True, lead_in=True)
    workloads = problem.bind(calls)
    row = measure_on_device(rig.timer, rows[0], workloads, BUDGET)
    # The sensors are read after the timing, under one more launch.
    workloads[0].reset()
    for launch in workloads[0].launches:
        launch()
    rig.device.flush()
    sensors = rig.sensors()
    rig.device.finish()
    footprint = problem.footprint if problem.benchmark.peak == "memory" else 0
    if ref.path:
        row = replace(row, data=f"seed {rig.options.seed} {problem.values.checksum()}")
    return [replace(row, footprint=footprint, resources=rig.resources(problem.benchmark, calls), sensors=sensors)]
