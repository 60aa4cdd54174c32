"""The suite of kernel pairs: the built-in ones, and those in users' files."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.benchmarks.crossover.driver_jit import driver_jit_step
from harness.benchmarks.kernels.builtin import APPS, BY_NAME_AND_VARIANT, FALLBACKS, INSTRUCTIONS, KERNELS, PEAK_KERNELS
from harness.benchmarks.kernels.cases import cases_in_file, cases_of, ref_of, with_current_declaration
from harness.benchmarks.kernels.measure import measure, measure_library
from harness.benchmarks.kernels.reproduce import reproduce
from harness.benchmarks.suite import Recorded, Step, Suite
from harness.declare.benchmark import Benchmark
from harness.declare.ref import Ref
from harness.declare.userfile import blaming, declarations
from harness.errors import Failure, InputError, Unsupported
from harness.machine import limits
from harness.model import metrics
from harness.model.apis import Backend
from harness.model.device import Card, DeviceInfo
from harness.model.launch import Setting
from harness.model.options import OWN_MATH, ROUNDS, Options
from harness.model.records import Case, Header, Measurement
from harness.tuning.choose import Outcomes, settle
from harness.tuning.known import known_configs
from harness.tuning.prebuild import Prebuilder, Upcoming, prebuilding
from harness.tuning.tuner import extra_seconds
from harness.words import joined
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import RunContext


def _with_all_configs(case: Case) -> Benchmark:
    """Return the declaration that has every configuration in which the case can be measured."""
    return FALLBACKS.get(case.benchmark, ref_of(case)).benchmark


def _settle_with_fallback(context: RunContext, asked: Case, taken: Sequence[int]) -> tuple[Case, Outcomes]:
    """Settle a case, and try its fallback declaration if some API found no configuration that works."""
    case, outcomes = settle(context, context.workers, ref_of(asked), asked, taken)
    failed_workers = []
    for worker, outcome in outcomes.items():
        if isinstance(outcome, Failure) and outcome.status != "hung":
            failed_workers.append(worker)
    fallback = FALLBACKS.get(asked.benchmark)
    if not fallback or not failed_workers or asked.settings:
        return case, outcomes

    fallback_case = replace(asked, sources=fallback.benchmark.sources, hashes=fallback.benchmark.hashes)
    fallback_case, fallback_outcomes = settle(context, context.workers, fallback, fallback_case, taken)
    if not fallback_outcomes:  # it came down to a size that is measured already
        return fallback_case, fallback_outcomes
    helps = any(isinstance(fallback_outcomes[worker], Setting) for worker in failed_workers)
    # If neither fits the device, the fallback's reason is the one to give, because it needs the least.
    neither_fits = all(
        isinstance(outcome, Unsupported) for outcome in [*outcomes.values(), *fallback_outcomes.values()]
    )
    if helps or neither_fits:
        return fallback_case, fallback_outcomes
    return case, outcomes


def _math_mode(worker: Worker, benchmark: Benchmark, case: Case) -> str:
    """Return what the CSV's column `math` says of this kernel."""
    if benchmark.options is None and not benchmark.language(worker.device.backend):
        return worker.options.math
    if case.path:
        return OWN_MATH
    return ""  # no math mode bears on the built-in kernels that have compiler options of their own


def _blank(worker: Worker, benchmark: Benchmark, case: Case) -> Measurement:
    """Return the case's row for one API, without samples or a configuration."""
    about = replace(benchmark.about, recorded=bool(benchmark.recorded))
    if about.group == metrics.ATOMICS and worker.device.kind == "cpu":
        about = replace(about, noise="unsteady")  # it depends on which cores contend for the counters
    if benchmark.shape:
        about = replace(about, point=benchmark.shape(case.size))
    return Measurement(
        benchmark=benchmark.name,
        variant=benchmark.variant,
        size=case.size,
        wanted_size=case.wanted_size,
        metric=benchmark.metric,
        method=worker.method,
        unit=benchmark.unit,
        work=benchmark.work_at(case.size),
        math=_math_mode(worker, benchmark, case),
        reason=benchmark.note,
        about=about,
    )


def _note_on_cuda_blocks(benchmark: Benchmark, size: int, setting: Setting) -> str:
    """Return which blocks we chose for CUDA, if the declaration leaves the work-group size to the driver."""
    cuda_stages = [stage for stage in benchmark.pipeline(size, setting.config) if stage.api in (None, "cuda")]
    if all(stage.grid.group_size for stage in cuda_stages):
        return ""
    shapes = ["x".join(map(str, call.group_size)) for call in setting.calls]
    return f"CUDA's driver chooses no work-group size, so its blocks are {', '.join(dict.fromkeys(shapes))}"


def _kernel_step(worker: Worker, case: Case, outcome: Setting | Failure) -> Step:
    """Return the step that measures the case on one API, or reports why tuning failed there."""
    ref = ref_of(case)
    benchmark = ref.benchmark
    row = _blank(worker, benchmark, case)
    if isinstance(outcome, Failure):
        return Step(worker, measure, [row], failure=outcome)
    row.config = outcome.config
    if worker.backend == "cuda":
        row.reason = joined([benchmark.note, _note_on_cuda_blocks(benchmark, case.size, outcome)], "; ")

    # `explain` compares the APIs' code in the same configuration, so the run also keeps it for the others' winners.
    other_winners = []
    for other in case.settings.values():
        if other.config != outcome.config:
            other_winners.append(Setting(other.config, benchmark.calls(worker.device.backend, case.size, other.config)))
    step = Step(worker, measure, [row], (ref, outcome.calls), extra_seconds(ref, case.size), also_kept=other_winners)
    by_gpu_timer = worker.device.kind == "gpu" and worker.method == metrics.DEVICE_TIMER
    # On a GPU's host other processes may be importing meanwhile, which only the device's own timer does not mind.
    step.at_once = worker.device.kind == "cpu" or (by_gpu_timer and not worker.device.exclusive)
    if by_gpu_timer:
        step.wanted_rounds = ROUNDS  # against a baseline of three rounds, a slowdown of 1% is seldom significant
    return step


def _library_step(kernel_step: Step, ref: Ref) -> Step:
    """Return the step that measures the library which does the same job as this step's kernel."""
    [kernel_row] = kernel_step.rows
    about = replace(kernel_row.about, single="")
    row = replace(kernel_row, library=ref.benchmark.library, config={}, math="", reason="", about=about)
    kernel_step.worker.modules |= {"cupyx.cusparse", "cupyx.scipy.sparse"}  # slow to import
    return Step(kernel_step.worker, measure_library, [row], (ref,), kernel_step.extra_seconds)


def _store_case(case: Case, context: RunContext) -> None:
    """Append a settled case to the run. With --no-code, a user's sources are left out."""
    if case.path and not context.options.code:
        case = replace(case, sources={})
    context.run.append(case)


class Kernels(Suite):
    name = "kernels"
    shows_each_case = True
    summaries: Mapping[str, str] = {benchmark.name: benchmark.summary for benchmark in KERNELS}

    def knows(self, name: str) -> bool:
        # Unlike Path.is_dir, this does not raise for a name that is too long, nor take "" for the current folder.
        is_folder = os.path.isdir(name)  # noqa: PTH112
        return name in self.summaries or name.endswith(".py") or is_folder

    def default(self, options: Options) -> Iterable[str]:
        # A size or a configuration that suits the simple kernels means something else to each application.
        if options.size or options.config:
            return [benchmark.name for benchmark in PEAK_KERNELS]
        return [benchmark.name for benchmark in PEAK_KERNELS + INSTRUCTIONS + APPS]

    def cases(self, name: str, options: Options) -> list[Case]:
        cases = []
        if name in self.summaries:
            for benchmark in KERNELS:
                if benchmark.name == name:
                    cases += cases_of(self.name, benchmark, options)
        else:
            for path in declarations(Path(name)):
                cases += cases_in_file(self.name, path, options)
        return cases

    def for_replay(self, case: Case, files: Sequence[Path]) -> Case:
        """Return a built-in kernel's case as it was stored, and a user's as their file now declares it."""
        if case.path:
            return with_current_declaration(case, files)
        if (case.benchmark, case.variant) not in BY_NAME_AND_VARIANT:
            raise InputError(f"this version has no benchmark {case.benchmark!r}: upgrade gpu-harness")
        return case

    def space(self, case: Case) -> Mapping[str, Sequence[int]]:
        return _with_all_configs(case).space

    def fit_problem(self, case: Case, info: DeviceInfo) -> str:
        return limits.kernel_fit_problem(info, _with_all_configs(case), case.size, case.exact)

    def comes_first(self, case: Case, card: Card) -> bool:
        # A CPU's driver takes so long to compile the applications that latency and the FFT go before them.
        return card.kind == "gpu" or not ref_of(case).benchmark.about.group

    def steps(self, cases: Sequence[Case], context: RunContext) -> Iterator[Step]:
        if any(not case.settings for case in cases):
            for worker in context.workers:  # on a CPU this is called twice, and the stored runs are slow to read
                worker.known = worker.known or known_configs(context.run, context.card, worker.device)
        upcoming = [Upcoming(ref_of(case), case) for case in cases]
        with prebuilding(context, upcoming) as prebuilder:
            yield from self._tuned(upcoming, context, prebuilder)

    def _tuned(self, cases: Sequence[Upcoming], context: RunContext, prebuilder: Prebuilder) -> Iterator[Step]:
        """Tune and store each case, and yield its steps."""
        # Two sizes that a small device reduces to the same one are measured once.
        settled_sizes: dict[tuple[str, str], list[int]] = {}
        for number, upcoming in enumerate(cases):
            benchmark, asked = upcoming.ref.benchmark, upcoming.case
            prebuilder.compile_for(upcoming)
            context.progress.working(f"tuning {benchmark.title}", number / len(cases))
            taken = settled_sizes.setdefault((asked.benchmark, asked.variant), [])
            case, outcomes = _settle_with_fallback(context, asked, taken)
            if not outcomes:
                continue
            taken.append(case.size)
            case = replace(case, nbytes=benchmark.traffic(case.size) if case.settings else 0)
            _store_case(case, context)

            steps = {worker.backend: _kernel_step(worker, case, outcome) for worker, outcome in outcomes.items()}
            yield from steps.values()
            if "cuda" in steps:
                yield from self.extra_cuda_steps(steps, case)

    def extra_cuda_steps(self, steps: Mapping[Backend, Step], case: Case) -> Iterator[Step]:
        """Yield the steps of other implementations that CUDA runs beside the kernel: the driver's JIT and a library."""
        if steps["cuda"].failure:
            return
        ref = ref_of(case)
        if ref.benchmark.about.group == metrics.APPS:
            yield driver_jit_step(steps["cuda"])
        if ref.benchmark.library:
            yield _library_step(steps["cuda"], ref)

    def reproduce(
        self, case: Case, row: Measurement, header: Header, files: dict[str, bytes], recorded: Recorded
    ) -> dict[str, Any] | None:
        if row.library:
            return None
        with blaming(Path(case.path or case.benchmark)):
            return reproduce(ref_of(case).benchmark, case, row, header, files, recorded)
