"""A worker's one open device, with its timer and the kernels built so far."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from harness.backends import cupti, driver
from harness.backends.protocol import Kernel, build_options
from harness.backends.sensors import find_probe
from harness.declare.benchmark import Benchmark
from harness.declare.sources import builtin, read_source, with_file_names
from harness.errors import Failure
from harness.files import save
from harness.runs.records import Backend, Config, Options, Sensors, Side
from harness.worker.timer import Timer

STAGING_BYTES = 16 * 2**20
SCRATCH = "GPU_HARNESS_SCRATCH"


class Rig:
    def __init__(self, side: Side, options: Options) -> None:
        self.side, self.options = side, options
        self.device = driver(side.backend).open_device(side)
        self.probe = find_probe(side.pci)
        self.kernels: dict[tuple[str, ...], Kernel] = {}
        self.timer = Timer(self.device, self.builtin("gate", "gate"))

    def _build(self, source: str, entry: str, defines: Config) -> Kernel:
        options = build_options(self.side.backend, self.options.math, defines)
        key = (source, entry, *options)
        if key not in self.kernels:
            try:
                kernel = self.kernels[key] = self.device.compile(source, entry, options)
            except Failure as failure:
                raise Failure(with_file_names(str(failure), source)) from None
            kernel.max_group_size = min(kernel.max_group_size, self.side.max_group_size)
        return self.kernels[key]

    def builtin(self, stem: str, entry: str, **defines: int) -> Kernel:
        return self._build(read_source(builtin(stem, self.side.backend)), entry, defines)

    def kernel(self, benchmark: Benchmark, config: Config) -> Kernel:
        api = self.side.backend
        return self._build(
            benchmark.sources[api], benchmark.entry or benchmark.name, benchmark.defines_for(api, config)
        )

    def resources(self, benchmark: Benchmark, config: Config) -> dict[str, int | str]:
        """Kept for the whole run, since a build that comes from the driver's cache has no log."""
        key = repr(
            (self.side.backend, self.side.locator, benchmark.hashes, benchmark.defines_for(self.side.backend, config))
        )
        stored = once(key, lambda: msgspec.json.encode(self.kernel(benchmark, config).resources()))
        return msgspec.json.decode(stored, type=dict[str, int | str])

    @cached_property
    def staging(self) -> NDArray[np.uint8]:
        return self.device.pinned(STAGING_BYTES)

    def sensors(self) -> Sensors | None:
        return self.probe.read() if self.probe else None

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)


def once(key: str, compute: Callable[[], bytes]) -> bytes:
    """Compute in the first worker of a run that asks, and reuse in the later ones."""
    path = Path(os.environ[SCRATCH]) / hashlib.sha256(key.encode()).hexdigest()
    if not path.exists():
        save(path, compute())
    return path.read_bytes()


_rig: list[Rig] = []


def preload(backend: Backend) -> None:
    """Import a binding or the CPU's libraries, without touching a device."""
    import_module("harness.suites.fft.cpu" if backend == "cpu" else f"harness.backends.{backend}")


def open_rig(side: Side, options: Options, tracing: bool = False) -> str:
    """Returns the method that kernels will be timed by."""
    if tracing:
        cupti.start()
    _rig[:] = [Rig(side, options)]
    return _rig[0].timer.method


def with_rig(function: Callable[..., Any], *args: Any) -> Any:
    return function(_rig[0], *args)
