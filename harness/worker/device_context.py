"""A worker's one open device, with its timer and the kernels built so far."""

import hashlib
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from harness.backends import cupti, driver, language
from harness.backends.direct import KernelLaunch
from harness.backends.protocol import Buffer, Compiled, Counts, Kernel, Launch, build_options
from harness.backends.sensors import Probe, find_probe
from harness.declare.benchmark import Benchmark
from harness.declare.headers import SourceFiles
from harness.declare.sources import builtin, digest, read_source
from harness.errors import Failure
from harness.model.apis import Api, Backend
from harness.model.device import DeviceInfo, Sensors
from harness.model.launch import Call
from harness.model.options import Options
from harness.sizes import ceil_div
from harness.worker.activity import NO_BINARY, Activity, announce, compiling
from harness.worker.building import build_kernel
from harness.worker.scratch import once
from harness.worker.timer import Timer

STAGING_BYTES = 16 * 2**20
FINGERPRINT_BYTES = 1024  # of the sums that the fingerprint kernel writes
# Seconds of CPU time. A CPU's driver may compile again when asked for the binary, so after such a build we do not ask.
SLOW_BUILD = 10


class NoBinary(Failure):
    """The driver is too slow to give a kernel's binary, or fails to."""


class SourceCall(NamedTuple):
    """One launch of a benchmark, with the source that holds its kernel."""

    source: str | SourceFiles
    call: Call


def _source_digest(source: str | SourceFiles) -> str:
    return digest(source if isinstance(source, str) else repr(source))


@cache
def _builtin_source(stem: str, api: Api) -> str:
    return read_source(builtin(stem, api))


class DeviceContext:
    """An open device, and what a worker keeps of it from call to call."""

    def __init__(self, info: DeviceInfo, options: Options, no_binary: Iterable[str] = ()) -> None:
        self.info = info
        self.options = options
        self.no_binary = set(no_binary)  # digests of the sources whose binary is not to be asked for
        self.launched: set[tuple[object, ...]] = set()  # kernels, each with a shape of launch that it has had
        self.device = driver(info.backend).open_device(info)
        self.kernels: dict[tuple[str | SourceFiles, ...], Kernel] = {}
        self.proven: dict[int, bool] = {}  # by an array's bytes, whether its fingerprint shows a change
        self.bound: list[SourceCall] = []  # the launches of the last declaration that was bound

    @cached_property
    def probe(self) -> Probe | None:
        """The card's sensors, if it has any that we can read."""
        return find_probe(self.info.pci)

    @cached_property
    def timer(self) -> Timer:
        """The timer. Making it runs the device's self-test."""
        return Timer(self.device, self.builtin("gate", "gate"))

    def build(
        self, source: str | SourceFiles, entry: str, defines: Mapping[str, object], own: Sequence[str] | None = None
    ) -> Kernel:
        """Return the kernel, building it only once. `own` are compiler flags that replace those of the math mode."""
        options = build_options(self.info.backend, self.options.math, defines, own)
        options += language.for_stage(self.info, defines)
        key = (source, entry, *options)
        if key in self.kernels:
            return self.kernels[key]

        started = time.process_time()
        with compiling(building=True):
            kernel = build_kernel(self.device, self.info, source, entry, options)
        if self.info.kind == "cpu" and time.process_time() - started > SLOW_BUILD:
            self.no_binary.add(_source_digest(source))
        kernel.max_group_size = min(kernel.max_group_size, self.info.max_group_size)
        self.kernels[key] = kernel
        return kernel

    def builtin(self, stem: str, entry: str, **defines: int) -> Kernel:
        """Return a kernel from one of our own source files."""
        return self.build(_builtin_source(stem, self.info.backend), entry, defines)

    def bind(
        self, kernel: Kernel, groups: Counts, size: Counts, args: Sequence[Any], offset: Counts = ()
    ) -> KernelLaunch:
        """Return a launch of the kernel, as the device's `bind` does.

        A driver may go on compiling at the first launch, so that one waits for the compiler and is no sample.
        """
        launch = self.device.bind(kernel, groups, size, args, offset)
        key = (id(kernel), groups, size, offset)
        if key not in self.launched:
            launch.around_first = partial(self._launch_first, key)
        return launch

    def _launch_first(self, key: tuple[object, ...], launch: Launch) -> object:
        """Make a kernel's first launch, and tell the parent which part of that is compiling."""
        if key in self.launched:  # on another copy of the arrays
            return launch()
        self.launched.add(key)
        # An earlier kernel may never end, and some drivers run the kernel inside `flush`. Neither is compiling.
        self.device.finish()
        with compiling():
            launched = launch()
        # A GPU's driver need not tell that a kernel has started until it ends, and a CPU's compiles in a thread.
        if self.info.kind == "cpu":
            self.device.flush()
            with compiling():
                self.device.wait_for_start(launched)
        return launched

    def compiled(self, source: str | SourceFiles, call: Call) -> Compiled:
        """Return the kernel's code, log and resources. Raises NoBinary.

        They are kept for the whole run, since a build from the driver's cache has no log.
        """
        recipe = source, call.entry, call.defines, call.options

        def query() -> bytes:
            kernel = self.build(*recipe)
            if _source_digest(source) in self.no_binary:
                raise NoBinary(NO_BINARY)
            announce(Activity("querying", _source_digest(source)))
            compiled = kernel.compiled()
            announce(Activity())  # not after a driver's error, which the parent must see as the query's
            return msgpack.encode(compiled)

        key = (self.info.address, *recipe)
        return msgpack.decode(once(key, query), type=Compiled)

    def with_sources(self, benchmark: Benchmark, calls: Sequence[Call], sources: Sequence[str]) -> list[SourceCall]:
        """Pair each call with its source: the benchmark's for this API, unless `sources` has one for each call."""
        if not sources:
            code = benchmark.code(self.info.backend)
            return [SourceCall(code, call) for call in calls]
        return [SourceCall(source, call) for source, call in zip(sources, calls, strict=False)]

    def resources(
        self, benchmark: Benchmark, calls: Sequence[Call], sources: Sequence[str] = ()
    ) -> dict[str, int | str]:
        """Return the most that any stage takes of each resource, or nothing if the driver gives no binary."""
        stages = self.with_sources(benchmark, calls, sources)
        try:
            per_stage = [self.compiled(source, call).resources for source, call in stages]
        except NoBinary:
            return {}
        merged = {}
        for name in per_stage[0]:
            merged[name] = max(stage[name] for stage in per_stage if name in stage)
        binaries = dict.fromkeys(stage["binary"] for stage in per_stage)
        if len(binaries) > 1:
            merged["binary"] = digest(repr(binaries))
        return merged

    def fingerprint(self, buffer: Buffer, nbytes: int) -> bytes:
        """Return a hash of the buffer, computed on the device."""
        kernel = self.builtin("fingerprint", "fingerprint")
        vectors = nbytes // 16
        group_size = min(128, kernel.max_group_size) if self.info.kind == "gpu" else 1
        # A work-group takes at least 4,096 vectors, and more where there would be over 2^15 work-groups.
        per_item = max(4096 // group_size, ceil_div(vectors, group_size * 2**15))
        groups = ceil_div(vectors, group_size * per_item)

        sums = self.staging[:FINGERPRINT_BYTES]
        sums[:] = 0
        self.device.write(self._sums, sums)
        args = [buffer, self._sums, np.uint64(vectors), np.uint32(per_item)]
        self.device.bind(kernel, (groups,), (group_size,), args)()
        self.device.read(self._sums, sums)
        return hashlib.sha256(sums.data).digest()

    @cached_property
    def _sums(self) -> Buffer:
        return self.device.allocate(FINGERPRINT_BYTES)

    @cached_property
    def staging(self) -> NDArray[np.uint8]:
        """Pinned host memory that outputs are read into."""
        return self.device.pinned(STAGING_BYTES)

    def sensors(self) -> Sensors | None:
        """Return the present readings, or None if the card has no sensors."""
        return self.probe.read() if self.probe else None

    def rng(self) -> np.random.Generator:
        """Return a new generator with the run's seed."""
        return np.random.default_rng(self.options.seed)


_context: list[DeviceContext] = []  # the one that this worker has open


def preload(backend: Backend, modules: Sequence[str]) -> None:
    """Import what a worker will need, without touching a device."""
    if backend == "cpu":
        import_module("scipy.fft")
    else:
        driver(backend)
    for module in modules:
        with suppress(ImportError):  # the step that needs it reports that
            import_module(module)


def open_context(info: DeviceInfo, options: Options, tracing: bool = False, no_binary: Iterable[str] = ()) -> None:
    """Open the device for this worker's later calls. With `tracing`, CUPTI records its launches."""
    if tracing:
        cupti.start()
    _context[:] = [DeviceContext(info, options, no_binary)]


def try_timer(context: DeviceContext) -> str:
    """Test the device and its timer, and return the method that kernels will be timed by."""
    return context.timer.method


def with_context(function: Callable[..., Any], *args: Any) -> Any:
    """Call the function with this worker's open device as its first argument."""
    return function(_context[0], *args)
