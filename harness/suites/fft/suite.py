"""`fft` as a suite: a case for each transform, and a step for each implementation of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from harness.declare.ref import Ref
from harness.declare.sources import digest
from harness.lanes.bench import Bench
from harness.machine import limits
from harness.runs.records import DEVICE_TIMER, HOST_CLOCK, About, Backend, Case, Measurement, Options, Setting, Side
from harness.suites.fft import measure, transforms
from harness.suites.fft.stockham import declare, fits_registers
from harness.suites.fft.transforms import Transform, parse_variant
from harness.suites.suite import Step, Suite, installed, skipped

CPU_LIBRARIES = {"SciPy, 1 core": "scipy", "SciPy, all cores": "scipy", "FFTW": "pyfftw"}
LIBRARIES = {"cuda": {"cupy.fft": "cupy"}, "opencl": {"VkFFT": "pyvkfft"}}
PRELOADED = {"cuda": "cupy.cuda.cufft", "opencl": "pyopencl.array"}  # slow to load, which is no part of planning


def blanks(t: Transform, library: str, count: int, in_registers: bool = False) -> list[Measurement]:
    """`count` is the number of transforms for each transfer."""
    # Python, allocation and page faults make the host's times unsteady.
    about = About(view="against_cpu", noise="unsteady", headline=False, curve=t.curve, point=t.point)
    about = replace(about, revision=2 if in_registers else 0)  # another kernel
    plan = Measurement(
        benchmark="fft",
        variant=t.variant,
        size=t.points,
        metric="plan",
        method=HOST_CLOCK,
        library=library,
        unit="us",
        about=about,
    )
    rows = [plan, replace(plan, metric="call")]
    if library in CPU_LIBRARIES:
        return rows
    timed = replace(plan, metric="device", method=DEVICE_TIMER, about=replace(about, noise="device", headline=True))
    # In revision 0 our own kernels allocated their buffers inside the timed span.
    revision = about.revision or (0 if library else 1)
    whole = replace(plan, metric="end_to_end", work=count, about=replace(about, revision=revision))
    return [*rows, timed, whole]


def _with_sources(case: Case, in_registers: bool) -> Case:
    sources = declare(parse_variant(case.variant), in_registers).sources
    return replace(case, sources=sources, hashes={api: digest(text) for api, text in sources.items()})


class Fft(Suite):
    name = "fft"
    summaries: Mapping[str, str] = {name: "cupy.fft and our FFT kernel pair against the CPU"}
    options: Mapping[str, str] = {"shapes": "--shape", "precision": "--precision", "transforms": "--transforms"}

    def default(self, options: Options) -> Iterable[str]:
        return [] if options.size else self.summaries

    def cases(self, name: str, options: Options) -> list[Case]:
        shapes = options.shapes or ((str(options.size),) if options.size else ())
        exact, every = (
            bool(shapes),
            not shapes and not options.quick and (options.names == (name,) or options.exhaustive),
        )
        shapes = shapes or (transforms.EVERY if every else transforms.QUICK if options.quick else transforms.TELLING)
        doubles = [False, True] if every and not options.precision else [options.precision == "double"]
        return [
            _with_sources(Case(suite=name, benchmark=name, variant=t.variant, size=t.points, exact=exact), False)
            for t in dict.fromkeys(transforms.parse_shape(shape, double) for double in doubles for shape in shapes)
        ]

    def misfit(self, case: Case, side: Side | None) -> str:
        t = parse_variant(case.variant)
        rows, width = t.spectrum_shape
        nbytes = rows * width * t.complex_type.itemsize
        missing = limits.lacks(side, "fp64") if side and t.double else ""
        return missing or limits.too_big(side, [nbytes] * 5, 4 * nbytes + 48 * rows * width, case.exact)

    def steps(self, cases: Sequence[Case], bench: Bench) -> Iterator[Step]:
        options = bench.options
        for case in cases:
            t = parse_variant(case.variant)
            # On a CPU the passes are the faster. A baseline is replayed with the kernels that it was measured with.
            if fits_registers(t) and bench.card.kind == "gpu" and not bench.run.header.checks:
                case = _with_sources(case, True)
            in_registers = any("fft_rows" in source for source in case.sources.values())
            ref, extra = Ref(declare, (t, in_registers), case.sources), t.points * options.transforms / 2e5
            settings: dict[Backend, Setting] = {}
            for lane in bench.lanes:
                api, misfit = lane.device.backend, self.misfit(case, lane.device)
                for library in installed(LIBRARIES[api]):
                    lane.modules.add(PRELOADED[api])
                    rows = blanks(t, library, options.transforms)
                    yield Step(lane, measure.on_device, rows, (t, ref, []), extra, failure=skipped(misfit))
                misfit = misfit or ("" if t.in_powers_of_two else "our FFT kernels take powers of two only")
                configs = [] if misfit else ref.benchmark.configs(t.points, lane.device)
                fitting = [Setting(config, ref.benchmark.calls(api, t.points, config)) for config in configs]
                if api in case.settings:
                    fitting.insert(0, case.settings[api])
                if fitting:
                    settings[api] = fitting[0]
                rows, choices = blanks(t, "", options.transforms, in_registers), [setting.calls for setting in fitting]
                yield Step(lane, measure.on_device, rows, (t, ref, choices), extra, failure=skipped(misfit))
            bench.run.append(replace(case, settings=settings))
            for library in installed(CPU_LIBRARIES):
                failure = skipped(self.misfit(case, None))
                yield Step(
                    bench.lane("cpu", None), measure.on_cpu, blanks(t, library, 1), (t, options.seed), extra, 3, failure
                )
