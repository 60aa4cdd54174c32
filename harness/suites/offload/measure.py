"""One kernel as its caller sees it: on resident data, and with the transfers there and back."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from harness.runs.records import HOST_CLOCK, Config, Measurement
from harness.suites.catalog import Ref
from harness.worker.arrays import compare
from harness.worker.problem import Problem
from harness.worker.rig import Rig
from harness.worker.timer import collect, on_host


def blanks(size: int, config: Config, transfers: bool) -> list[Measurement]:
    row = partial(Measurement, benchmark="offload", size=size, method=HOST_CLOCK, unit="us", config=config)
    return [row(metric=metric) for metric in ("call", "end_to_end")[: 1 + transfers]]


def measure(rig: Rig, rows: list[Measurement]) -> list[Measurement]:
    device, size = rig.device, rows[0].size
    problem = Problem(rig, Ref("offload"), size, rotate=False)
    [launch], [arrays] = problem.launches(rows[0].config), problem.copies
    a, b = (np.resize(problem.given[name], size) for name in "ab")
    c = np.full(size, np.nan, np.float32)

    def there_and_back() -> None:
        device.write(arrays["a"].buffer, a)
        device.write(arrays["b"].buffer, b)
        launch()
        device.read(arrays["c"].buffer, c)

    measured = []
    device.profile(False)
    for row, work in zip(rows, (launch, there_and_back), strict=False):
        arrays["c"].poison()
        on_host(device, work)
        samples, rejected = collect(partial(on_host, device, work), 0.03, 3, 50)
        problem.verify([launch])
        measured.append(replace(row, samples=samples, rejected=rejected))
    device.profile(True)
    if len(rows) > 1:
        compare("c", c, np.resize(problem.expected["c"], size), 0, 0)
    return measured
