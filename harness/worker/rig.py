"""A worker's one open device, with its timer and the kernels built so far."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from harness.backends import cupti, driver
from harness.backends.protocol import Buffer, Compiled, Kernel, build_options
from harness.backends.sensors import Probe, find_probe
from harness.declare.benchmark import Benchmark
from harness.declare.sources import builtin, compilable, digest, read_source, with_file_names
from harness.errors import Failure
from harness.runs.records import Api, Backend, Call, Options, Sensors, Side
from harness.worker.scratch import once
from harness.worker.timer import Timer

STAGING_BYTES = 16 * 2**20


@cache
def _builtin_source(stem: str, api: Api) -> str:
    return read_source(builtin(stem, api))


class Rig:
    def __init__(self, side: Side, options: Options) -> None:
        self.side, self.options = side, options
        self.device = driver(side.backend).open_device(side)
        self.kernels: dict[tuple[str, ...], Kernel] = {}
        self.proven: dict[int, bool] = {}  # by an array's bytes, whether its fingerprint shows a change
        self.bound: list[tuple[str, Call]] = []  # the sources and launches of the last declaration that was bound

    @cached_property
    def probe(self) -> Probe | None:
        return find_probe(self.side.pci)

    @cached_property
    def timer(self) -> Timer:
        return Timer(self.device, self.builtin("gate", "gate"))

    def build(self, source: str, entry: str, defines: Mapping[str, object], own: Sequence[str] | None = None) -> Kernel:
        options = build_options(self.side.backend, self.options.math, defines, own)
        key = (source, entry, *options)
        if key not in self.kernels:
            try:
                kernel = self.kernels[key] = self.device.compile(compilable(self.side.backend, source), entry, options)
            except Failure as failure:
                raise Failure(with_file_names(str(failure), source)) from None
            kernel.max_group_size = min(kernel.max_group_size, self.side.max_group_size)
        return self.kernels[key]

    def builtin(self, stem: str, entry: str, **defines: int) -> Kernel:
        return self.build(_builtin_source(stem, self.side.backend), entry, defines)

    def compiled(self, source: str, call: Call) -> Compiled:
        """Kept for the whole run, since a build from the driver's cache has no log."""
        what = source, call.entry, call.defines, call.options
        stored = once(
            (self.side.backend, self.side.locator, *what), lambda: msgpack.encode(self.build(*what).compiled())
        )
        return msgpack.decode(stored, type=Compiled)

    def resources(
        self, benchmark: Benchmark, calls: Sequence[Call], sources: Sequence[str] = ()
    ) -> dict[str, int | str]:
        """Of the most demanding stage."""
        stages = zip(sources or repeat(benchmark.sources[self.side.backend]), calls, strict=False)
        found = [self.compiled(*stage).resources for stage in stages]
        merged = {name: max(one[name] for one in found if name in one) for name in found[0]}
        binaries = dict.fromkeys(one["binary"] for one in found)
        return merged | {"binary": digest(repr(binaries))} if len(binaries) > 1 else merged

    def fingerprint(self, buffer: Buffer, nbytes: int) -> bytes:
        """A hash of the buffer, computed on the device."""
        kernel, count = self.builtin("fingerprint", "fingerprint"), nbytes // 16
        group = min(128, kernel.max_group_size) if self.side.kind == "gpu" else 1
        each = max(4096 // group, -(-count // group // 2**15))
        sums = self.staging[:1024]
        sums[:] = 0
        self.device.write(self._sums, sums)
        args = [buffer, self._sums, np.uint64(count), np.uint32(each)]
        self.device.bind(kernel, (-(-count // (group * each)),), (group,), args)()
        self.device.read(self._sums, sums)
        return hashlib.sha256(sums.data).digest()

    @cached_property
    def _sums(self) -> Buffer:
        return self.device.allocate(1024)

    @cached_property
    def staging(self) -> NDArray[np.uint8]:
        return self.device.pinned(STAGING_BYTES)

    def sensors(self) -> Sensors | None:
        return self.probe.read() if self.probe else None

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)


_rig: list[Rig] = []


def preload(backend: Backend, modules: Sequence[str]) -> None:
    """Import what a worker will need, without touching a device."""
    import_module("scipy.fft" if backend == "cpu" else f"harness.backends.{backend}")
    for module in modules:
        with suppress(ImportError):  # the step that needs it reports that
            import_module(module)


def open_rig(side: Side, options: Options, tracing: bool = False) -> None:
    if tracing:
        cupti.start()
    _rig[:] = [Rig(side, options)]


def try_timer(rig: Rig) -> str:
    """Returns the method that kernels will be timed by."""
    return rig.timer.method


def with_rig(function: Callable[..., Any], *args: Any) -> Any:
    return function(_rig[0], *args)
