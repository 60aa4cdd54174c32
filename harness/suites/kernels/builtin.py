"""The built-in kernel pairs."""

from harness.declare.benchmark import Benchmark
from harness.declare.ref import Ref
from harness.suites.kernels import arithmetic, leibniz, memory, sweeps

DEFAULT = [
    *(memory.reduction, memory.memset, memory.vector_add, memory.copy, memory.triad, memory.fill, memory.local_memory),
    *(leibniz.leibniz_sp, leibniz.leibniz_dp, arithmetic.fp32, arithmetic.fp64, arithmetic.fp16, arithmetic.int32),
]
KERNELS = [*DEFAULT, *sweeps.cache_bandwidth, *sweeps.cache_latency, *sweeps.roofline]


def find(name: str, variant: str) -> Benchmark:
    return {(b.name, b.variant): b for b in KERNELS}[name, variant]


def built_in(name: str, variant: str = "") -> Ref:
    return Ref(find, (name, variant))
