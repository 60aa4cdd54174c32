"""Which kernels get more than the fewest rounds."""

import pytest
from synthetic import make_card

from harness.benchmarks.kernels.suite import Kernels, _kernel_step
from harness.model.launch import Setting
from harness.model.metrics import DEVICE_TIMER, HOST_CLOCK
from harness.model.options import Options
from harness.worker.parent.handle import Worker


@pytest.mark.parametrize(
    ("kind", "method", "rounds"), [("gpu", DEVICE_TIMER, 5), ("gpu", HOST_CLOCK, 0), ("cpu", DEVICE_TIMER, 0)]
)
def test_a_gpus_timer_earns_a_kernel_and_its_jit_build_five_rounds(kind, method, rounds):
    worker = Worker(0, "cuda", make_card(kind=kind).apis["cuda"], Options(), {})
    worker.method = method
    [case] = Kernels().cases("spmv", Options())
    config = {name: values[0] for name, values in Kernels().space(case).items()}
    kernel = _kernel_step(worker, case, Setting(config, []))
    jit, library = Kernels().extra_cuda_steps({"cuda": kernel}, case)
    assert (kernel.wanted_rounds, jit.wanted_rounds, library.wanted_rounds) == (rounds, rounds, 0)
