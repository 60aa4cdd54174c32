"""Benchmarks by name."""

from dataclasses import dataclass
from pathlib import Path

from harness.declare.benchmark import Benchmark
from harness.declare.userfile import load_file
from harness.suites.kernels import arithmetic, leibniz, memory, sweeps
from harness.suites.offload import kernel as offload

DEFAULT_KERNELS = [
    memory.reduction,
    memory.memset,
    memory.vector_add,
    memory.copy,
    memory.triad,
    memory.fill,
    memory.local_memory,
    leibniz.leibniz_sp,
    leibniz.leibniz_dp,
    arithmetic.fp32,
    arithmetic.fp64,
    arithmetic.fp16,
    arithmetic.int32,
]
KERNELS = [
    *DEFAULT_KERNELS,
    offload.offload,
    *sweeps.cache_bandwidth,
    *sweeps.cache_latency,
    *sweeps.roofline,
]

# Measured by a procedure of their own in harness.measure, and part of the default run.
PROCEDURES = {
    "transfer": "Host to device and back, from pageable and from pinned memory",
    "latency": "Submit-to-start, round trip and launch rate",
    "fft": "cupy.fft and our FFT kernel pair against the CPU",
}
SUMMARIES = {b.name: b.summary for b in DEFAULT_KERNELS} | PROCEDURES | {b.name: b.summary for b in KERNELS}
DEFAULT = (*(b.name for b in DEFAULT_KERNELS), *PROCEDURES)


@dataclass(frozen=True)
class Ref:
    """Names a declaration for another process. `path` is empty for a built-in."""

    name: str
    variant: str = ""
    path: str = ""

    @property
    def benchmark(self) -> Benchmark:
        known = load_file(Path(self.path)) if self.path else KERNELS
        return {(b.name, b.variant): b for b in known}[self.name, self.variant]


def refs(name: str) -> list[Ref]:
    """The declarations behind a built-in's name, or in a user's file."""
    if name.endswith(".py"):
        path = Path(name).resolve()
        return [Ref(b.name, b.variant, str(path)) for b in load_file(path)]
    return [Ref(b.name, b.variant) for b in KERNELS if b.name == name]
