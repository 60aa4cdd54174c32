"""The suite `fft`. It has a case for each transform, and a step for each implementation of that."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from harness.benchmarks.fft import measure, threads, transforms
from harness.benchmarks.fft.libraries import CPU_LIBRARIES, CUPY_FFT, DEVICE_LIBRARIES, PRELOADED, SCIPY_ON_ONE_CORE
from harness.benchmarks.fft.rows_kernel import takes_rows_kernel
from harness.benchmarks.fft.stockham import FOLDING_FUNCTION, ROWS_KERNEL, declare
from harness.benchmarks.fft.transforms import Transform, parse_shape, parse_variant
from harness.benchmarks.suite import Step, Suite, installed, skipped
from harness.declare.ref import Ref
from harness.declare.sources import digest
from harness.errors import Failure
from harness.machine import limits
from harness.model.apis import Backend
from harness.model.device import Card, DeviceInfo
from harness.model.launch import THREADS, Call, Config, Setting
from harness.model.metrics import (
    DEVICE_TIME,
    DEVICE_TIMER,
    HOST_CLOCK,
    PAGEABLE_CALL,
    PINNED_CALL,
    PLAN,
    RESIDENT_CALL,
    About,
)
from harness.model.options import Options
from harness.model.records import Case, Measurement, Trial
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import RunContext

PLANNING_SECONDS = 60  # that a CPU's library may take beyond --timeout
HOST_REVISION = 3  # before it, calls were timed from cold host caches, and through PyOpenCL and CuPy
IN_REGISTERS_REVISION = 2  # of the device time with fft_rows. In revision 0 such a transform took the passes
FOLDING_REVISION = 3  # added to both of those for our own kernels, if their passes can fold
CUFFT_PLAN_REVISION = 4  # before it, cupy.fft's planning counted the freeing of the last transform's plans
ROOM_TO_SHARE = 64  # the card's memory over a signal's, if one API may keep its arrays while the other is measured


def blanks(
    transform: Transform,
    library: str,
    count: int,
    in_registers: bool = False,
    pinned: bool = True,
    passes_fold: bool = False,
) -> list[Measurement]:
    """Return one implementation's empty rows. `count` is the number of transforms between an upload and a download."""
    later = FOLDING_REVISION if passes_fold else 0
    by_host = About(
        view="against_cpu",
        noise="unsteady",  # because of Python, allocation and page faults
        headline=False,
        curve=transform.curve,
        point=transform.point,
        revision=HOST_REVISION + later,
    )
    plan = Measurement(
        benchmark="fft",
        variant=transform.variant,
        size=transform.points,
        metric=PLAN,
        method=HOST_CLOCK,
        library=library,
        unit="us",
        about=by_host,
    )
    rows = [plan, replace(plan, metric=RESIDENT_CALL)]
    if library == CUPY_FFT:
        rows[0] = replace(plan, about=replace(by_host, revision=CUFFT_PLAN_REVISION))
    if library in CPU_LIBRARIES:
        return rows
    device_revision = IN_REGISTERS_REVISION if in_registers else 0
    by_device = replace(by_host, noise="device", headline=True, revision=device_revision + later)
    rows.append(replace(plan, metric=DEVICE_TIME, method=DEVICE_TIMER, about=by_device))
    rows.append(replace(plan, metric=PAGEABLE_CALL, work=count))
    if pinned:
        rows.append(replace(plan, metric=PINNED_CALL, work=count))
    return rows


def _takes_every_shape(options: Options) -> bool:
    """Return whether the run gets the long list of shapes, as when `fft` is all that it names."""
    if options.quick:
        return False
    return options.names == (Fft.name,) or options.exhaustive


def _parse_all(shapes: Iterable[str], double: bool) -> list[Transform]:
    return [parse_shape(shape, double) for shape in shapes]


def _default_transforms(options: Options) -> list[Transform]:
    """Return the transforms of a run that names no shape. Without --precision, it has some in each."""
    double = options.precision == "double"
    if options.quick:
        return _parse_all(transforms.QUICK, double)
    if _takes_every_shape(options):
        shapes, also_in_double = list(transforms.EVERY), list(transforms.EVERY)
    else:
        shapes, also_in_double = list(transforms.USUAL), [transforms.USUAL_IN_DOUBLE]
    if options.precision:
        return _parse_all(shapes, double)
    return _parse_all(shapes, double=False) + _parse_all(also_in_double, double=True)


def _extra_seconds(transform: Transform, options: Options) -> float:
    """Return the seconds beyond --timeout that a large transform may take."""
    return transform.points * options.transforms / 2e5


def _fit_problem(case: Case, info: DeviceInfo | None) -> str:
    """Return why a device cannot take the case, or an empty string. With no device, it is the host's memory."""
    transform = parse_variant(case.variant)
    if info and transform.double and (missing_feature := limits.lacks(info, "fp64")):
        return missing_feature
    spectrum_bytes = transform.coefficients * transform.complex_type.itemsize
    host_bytes = 4 * spectrum_bytes + 48 * transform.coefficients  # with the reference, in double precision
    return limits.too_big(info, [spectrum_bytes] * 5, host_bytes, case.exact)


def _with_sources(case: Case, in_registers: bool) -> Case:
    """Return the case with the sources of our own kernels."""
    sources = declare(parse_variant(case.variant), in_registers).sources
    return replace(case, sources=sources, hashes={api: digest(text) for api, text in sources.items()})


def _sources_have(case: Case, name: str) -> bool:
    """Return whether the case's sources have this function. A baseline tells in no other way which kernels it had."""
    return any(name in source for source in case.sources.values())


def _settings_to_try(case: Case, ref: Ref, info: DeviceInfo) -> list[Setting]:
    """Return the launches of our own kernels for each work-group size that fits the device, the largest first."""
    benchmark = ref.benchmark
    points = parse_variant(case.variant).points
    return [
        Setting(config, benchmark.calls(info.backend, points, config)) for config in benchmark.configs(points, info)
    ]


def _device_steps(case: Case, thread_counts: Config, context: RunContext) -> Iterator[Step]:
    """Yield the steps of the device's library and of our own kernels on each API, and store the case."""
    transform = parse_variant(case.variant)
    count = context.options.transforms
    in_registers = _sources_have(case, ROWS_KERNEL)
    passes_fold = _sources_have(case, FOLDING_FUNCTION)
    ref = Ref(declare, (transform, in_registers, passes_fold), case.sources)
    pinned = context.card.kind == "gpu"  # a CPU device has only one kind of memory

    def step(worker: Worker, rows: list[Measurement], choices: list[list[Call]], reason_to_skip: str) -> Step:
        return Step(
            worker,
            measure.on_device,
            rows,
            (transform, ref, choices),
            _extra_seconds(transform, context.options),
            failure=skipped(reason_to_skip),
            cold_metrics=[PLAN],
        )

    settings: dict[Backend, Setting] = {"cpu": Setting(thread_counts)}
    for worker in context.workers:
        api = worker.device.backend
        problem = _fit_problem(case, worker.device)
        for library in installed(DEVICE_LIBRARIES[api]):
            worker.modules.add(PRELOADED[api])
            yield step(worker, blanks(transform, library, count, pinned=pinned), [], problem)

        if not problem and not transform.in_powers_of_two:
            problem = "our FFT kernels take powers of two only"
        to_try = []
        if api in case.settings:  # a baseline's
            to_try.append(case.settings[api])
        if not problem:
            to_try += _settings_to_try(case, ref, worker.device)
        if to_try:
            settings[api] = to_try[0]
        rows = blanks(transform, "", count, in_registers, pinned, passes_fold)
        yield step(worker, rows, [setting.calls for setting in to_try], problem)
    context.run.append(replace(case, settings=settings))


def _all_device_steps(cases: Sequence[Case], thread_counts: Sequence[Config], context: RunContext) -> Iterator[Step]:
    """Yield the device's steps for each case. A baseline is replayed with the kernels that it had."""
    for number, case in enumerate(cases):
        context.progress.working(f"fft {case.variant}", number / len(cases))
        if not context.run.header.checks and takes_rows_kernel(context, parse_variant(case.variant)):
            case = _with_sources(case, in_registers=True)
        yield from _device_steps(case, thread_counts[number], context)


def _has_room_for_all_apis(cases: Sequence[Case], card: Card) -> bool:
    """Return whether the APIs can take turns at these transforms without closing the card in between."""
    largest = max((parse_variant(case.variant).signal_bytes for case in cases), default=0)
    if len(card.apis) == 1:
        return True
    return all(not info.exclusive and largest * ROOM_TO_SHARE <= info.memory for info in card.apis.values())


def _tune_threads(case: Case, library: str, context: RunContext, start: int) -> int:
    """Return the best thread count of a CPU's library, and store the trials. The search begins at `start`."""
    transform = parse_variant(case.variant)
    worker = context.worker("cpu", None)
    blank = Trial(
        card=worker.card,
        backend="cpu",
        benchmark=case.benchmark,
        variant=case.variant,
        size=case.size,
        library=library,
        config={},
    )
    tune: Callable[..., list[Trial]] = threads.tune  # `call` is typed for workers that pass a device first
    extra_seconds = PLANNING_SECONDS + _extra_seconds(transform, context.options)
    trials = worker.call(extra_seconds, tune, blank, transform, context.options.seed, start)
    for trial in trials:
        context.run.append(trial)
    winner = trials[-1]
    return winner.config[THREADS]


def _cpu_step(case: Case, library: str, thread_counts: Config, context: RunContext, likely_threads: int) -> Step:
    """Return the step that measures a CPU's library. If `thread_counts` lacks the library, it is tuned and added."""
    transform = parse_variant(case.variant)
    worker = context.worker("cpu", None)
    failure = skipped(_fit_problem(case, None))
    if library != SCIPY_ON_ONE_CORE and library not in thread_counts and not failure:
        try:
            thread_counts[library] = _tune_threads(case, library, context, likely_threads)
        except Failure as cause:
            failure = cause

    config = {THREADS: thread_counts[library]} if library in thread_counts else {}
    step = Step(
        worker,
        measure.on_cpu,
        [replace(row, config=config) for row in blanks(transform, library, 1)],
        (transform, context.options.seed),
        PLANNING_SECONDS + _extra_seconds(transform, context.options),
        failure=failure,
        cold_metrics=[PLAN],
    )
    if library == SCIPY_ON_ONE_CORE:  # it is slow, and seldom the CPU's fastest
        step.most_rounds = 3
    return step


def _stored_thread_counts(case: Case) -> Config:
    """Return a copy of a baseline's thread count for each CPU library. A new case has none."""
    if "cpu" not in case.settings:
        return {}
    return dict(case.settings["cpu"].config)


class Fft(Suite):
    name = "fft"
    summaries: Mapping[str, str] = {name: "Whether an FFT is faster on the device than on the CPU"}
    options: Mapping[str, str] = {"shapes": "--shape", "precision": "--precision", "transforms": "--transforms"}

    def default(self, options: Options) -> Iterable[str]:
        return [] if options.size else self.summaries

    def cases(self, name: str, options: Options) -> list[Case]:
        shapes = options.shapes
        if not shapes and options.size:  # --size is the length of a complex transform
            shapes = (str(options.size),)
        if shapes:
            chosen = _parse_all(shapes, options.precision == "double")
        else:
            chosen = _default_transforms(options)
        cases = []
        for transform in dict.fromkeys(chosen):
            case = Case(
                suite=name, benchmark=name, variant=transform.variant, size=transform.points, exact=bool(shapes)
            )
            cases.append(_with_sources(case, in_registers=False))
        return cases

    def fit_problem(self, case: Case, info: DeviceInfo) -> str:
        return _fit_problem(case, info)

    def comes_first(self, case: Case, card: Card) -> bool:
        return True

    def steps(self, cases: Sequence[Case], context: RunContext) -> Iterator[Step]:
        replaying = bool(context.run.header.checks)
        if context.card.kind == "cpu" and not replaying and not _takes_every_shape(context.options):
            cases = [case for case in cases if case.exact or parse_variant(case.variant).point not in transforms.FINER]

        # The CPU's libraries are tuned first, since each case is stored with their thread counts.
        all_thread_counts = [_stored_thread_counts(case) for case in cases]
        cpu_steps = []
        for library in installed(CPU_LIBRARIES):
            last_best = 1
            for number, case in enumerate(cases):
                context.progress.working(f"tuning {library} for the FFT", number / len(cases))
                cpu_steps.append(_cpu_step(case, library, all_thread_counts[number], context, last_best))
                last_best = all_thread_counts[number].get(library, 1)

        cpu = context.worker("cpu", None)
        cpu.stop()  # a library that has planned a transform would seem to plan it quickly

        at_once = _has_room_for_all_apis(cases, context.card)
        for step in chain(_all_device_steps(cases, all_thread_counts, context), cpu_steps):
            step.at_once = at_once
            yield step
        cpu.stop()  # its idle threads may spin
